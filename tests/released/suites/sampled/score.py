def margin(inferences):
    return {"margin": sum(float(i.outputs[0].max()) for i in inferences)}
