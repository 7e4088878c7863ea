"""Writes .tflite models."""

import flatbuffers
import numpy as np
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

_TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}


class Graph:
    """Tensors are their indices. Whatever no operator reads becomes an output."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.tensors, self.operators, self.codes, self.inputs = [], [], [], []
        self.buffers, self.subgraphs, self.outputs = [schema.BufferT()], [self], None

    def subgraph(self):
        """Return a new subgraph, which is this model's last."""
        inner = Graph()
        inner.rng, inner.codes, inner.buffers = self.rng, self.codes, self.buffers
        self.subgraphs.append(inner)
        return inner

    def tensor(self, shape, dtype="int8", scale=None, zero_point=0, axis=0, variable=False):
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.tensors)}"
        tensor.shape = [int(extent) for extent in shape]
        tensor.type = getattr(schema.TensorType, dtype.upper())
        tensor.isVariable = variable
        if scale is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = [float(np.float32(value)) for value in np.ravel(scale)]
            tensor.quantization.zeroPoint = [int(zero_point)] * np.size(scale)
            tensor.quantization.quantizedDimension = axis
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def input(self, shape, dtype="int8", scale=0.05, zero_point=0):
        scale = None if dtype == "float32" else scale
        self.inputs.append(self.tensor(shape, dtype, scale, zero_point))
        return self.inputs[-1]

    def constant(self, values, dtype, scale=None, zero_point=0, axis=0):
        values = np.asarray(values, dtype)
        index = self.tensor(values.shape, dtype, scale, zero_point, axis)
        self.buffers.append(schema.BufferT())
        self.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        self.tensors[index].buffer = len(self.buffers) - 1
        return index

    def shape(self, index):
        return self.tensors[index].shape

    def scale(self, index):
        return self.tensors[index].quantization.scale[0]

    def zero_point(self, index):
        return self.tensors[index].quantization.zeroPoint[0]

    def dtype(self, index):
        return _TYPES[self.tensors[index].type]

    def like(self, index, shape, make=None):
        """A new tensor with the same type and quantisation, from `make` if that is given."""
        quantised = self.tensors[index].quantization
        scaling = (self.scale(index), self.zero_point(index)) if quantised else (None, 0)
        return (make or self.tensor)(shape, self.dtype(index), *scaling)

    def op(self, name, inputs, output, options=None, **values):
        """Add an operator. `output` is a tensor, or a list of any other number of them."""
        code = getattr(schema.BuiltinOperator, name)
        if code not in self.codes:
            self.codes.append(code)
        operator = schema.OperatorT()
        operator.opcodeIndex = self.codes.index(code)
        operator.inputs = list(inputs)
        operator.outputs = output if isinstance(output, list) else [output]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = getattr(schema, f"{options}T")()
            for key, value in values.items():
                assert hasattr(operator.builtinOptions, key), key
                setattr(operator.builtinOptions, key, value)
        self.operators.append(operator)
        return output

    def _packed(self):
        graph = schema.SubGraphT()
        read = {index for operator in self.operators for index in operator.inputs}
        graph.tensors, graph.operators, graph.inputs = self.tensors, self.operators, self.inputs
        unread = [index for op in self.operators for index in op.outputs if index not in read]
        graph.outputs = unread if self.outputs is None else self.outputs
        return graph

    def save(self, path):
        model = schema.ModelT()
        model.version, model.buffers = 3, self.buffers
        model.subgraphs = [graph._packed() for graph in self.subgraphs]
        model.operatorCodes = [schema.OperatorCodeT() for _ in self.codes]
        for entry, code in zip(model.operatorCodes, self.codes, strict=True):
            entry.builtinCode, entry.deprecatedBuiltinCode = code, min(code, 127)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        path.write_bytes(builder.Output())
        return path
