// The harness's runtime interface over TFLM's interpreter.
#include <new>

#include "hil/engine.h"
#include "model.h"
#include "tensorflow/lite/micro/arena_allocator/single_arena_buffer_allocator.h"
#include "tensorflow/lite/micro/memory_helpers.h"
#include "tensorflow/lite/micro/memory_planner/greedy_memory_planner.h"
#include "tensorflow/lite/micro/micro_interpreter.h"
#include "tensorflow/lite/micro/micro_log.h"
#include "tensorflow/lite/micro/micro_profiler_interface.h"
#include "tensorflow/lite/micro/micro_resource_variable.h"

namespace {

class Interpreter : public tflite::MicroInterpreter {
 public:
  using MicroInterpreter::MicroInterpreter;
  TfLiteContext &Context() { return const_cast<TfLiteContext &>(context()); }
};

#ifdef HIL_SHARED_ARENA
constexpr size_t kModels = HIL_SHARED_ARENA;
size_t selected;
tflite::MicroAllocator *shared_allocator;
hil_model Selected() { return hil_models[selected]; }
#else
constexpr size_t kModels = 1, selected = 0;
hil_model Selected() { return {model_flatbuffer, model_resource_variables}; }
#endif

alignas(Interpreter) uint8_t interpreter_storage[kModels][sizeof(Interpreter)];
Interpreter *interpreter;
tflite::SingleArenaBufferAllocator *memory;

const auto *Layers() {
  return tflite::GetModel(Selected().flatbuffer)->subgraphs()->Get(0)->operators();
}

// Times the layers of the main subgraph. One that calls another subgraph includes it.
class LayerTimer : public tflite::MicroProfilerInterface {
 public:
  uint32_t BeginEvent(const char *tag) override {
    if (depth_++ == 0) {
      op_ = tag;
      hil_layer_begin();
    }
    return 0;
  }

  void EndEvent(uint32_t) override {
    if (--depth_ > 0) return;
    uint64_t ticks = hil_layer_stop();
    size_t bytes = 0;
    const TfLiteEvalTensor *output = Output(index_++);
    bool known = output && output->type != kTfLiteResource &&
                 tflite::TfLiteEvalTensorByteLength(output, &bytes) == kTfLiteOk;
    hil_layer_report(op_, ticks, known ? output->data.uint8 : nullptr, bytes);
  }

 private:
  static const TfLiteEvalTensor *Output(uint32_t layer) {
    const auto *outputs = Layers()->Get(layer)->outputs();
    if (!outputs || !outputs->size()) return nullptr;
    TfLiteContext &context = interpreter->Context();
    return context.GetEvalTensor(&context, outputs->Get(0));
  }

  const char *op_ = "";
  uint32_t depth_ = 0, index_ = 0;
};

hil_tensor View(const TfLiteTensor *tensor) {
  hil_element element = tensor->type == kTfLiteFloat32 ? HIL_FLOAT32
                        : tensor->type == kTfLiteBool  ? HIL_BOOL
                                                       : HIL_INTEGER;
  return {tensor->data.uint8, tensor->bytes, element};
}

// As MicroAllocator::Create does it, but keeping the part that knows the arena's two ends.
tflite::MicroAllocator *CreateAllocator(uint8_t *arena, size_t capacity) {
  using Planner = tflite::GreedyMemoryPlanner;
  memory = tflite::SingleArenaBufferAllocator::Create(arena, capacity);
  uint8_t *planner = memory->AllocatePersistentBuffer(sizeof(Planner), alignof(Planner));
  return tflite::MicroAllocator::Create(memory, new (planner) Planner());
}

// TFLM's Reset() clears resource variables, and CALL_ONCE does not set them a second time. The
// converter puts that layer first, so the arena's plan keeps its subgraph clear of the inputs.
void RestoreVariables() {
  const auto *layers = Layers();
  auto &graph = tflite::GetMicroContext(&interpreter->Context())->graph();
  for (uint32_t index = 0; layers && index < layers->size(); index++) {
    const auto *options = layers->Get(index)->builtin_options_as_CallOnceOptions();
    if (options) graph.InvokeSubgraph(options->init_subgraph_index());
  }
}

}  // namespace

#ifdef HIL_SHARED_ARENA
void hil_engine_select(size_t model) {
  selected = model;
  interpreter = reinterpret_cast<Interpreter *>(interpreter_storage[model]);
}
#endif

bool hil_runtime_init(uint8_t *arena, size_t capacity) {
  // TFLM does not check that its own objects fit.
  size_t least = tflite::MicroAllocator::GetDefaultTailUsage(false);
  if (capacity < least) {
    MicroPrintf("Failed to allocate memory. Requested: %u, available %u, missing: %u", least,
                capacity, least - capacity);
    return false;
  }
#ifdef HIL_SHARED_ARENA
  // One allocator stacks the persistent parts of all the models, and lets them share the rest.
  if (selected == 0) shared_allocator = CreateAllocator(arena, capacity);
  tflite::MicroAllocator *allocator = shared_allocator;
#else
  tflite::MicroAllocator *allocator = CreateAllocator(arena, capacity);
#endif
  tflite::MicroResourceVariables *variables = nullptr;
  if (Selected().resource_variables) {
    variables = tflite::MicroResourceVariables::Create(allocator, Selected().resource_variables);
  }
  interpreter = new (interpreter_storage[selected])
      Interpreter(tflite::GetModel(Selected().flatbuffer), hil_resolver(), allocator, variables);
  return interpreter->AllocateTensors() == kTfLiteOk;
}

hil_arena_use hil_runtime_arena_use(void) {
  return {memory->GetPersistentUsedBytes(), memory->GetNonPersistentUsedBytes()};
}

size_t hil_runtime_input_count(void) { return interpreter->inputs_size(); }

hil_tensor hil_runtime_input(size_t index) { return View(interpreter->input(index)); }

size_t hil_runtime_output_count(void) { return interpreter->outputs_size(); }

hil_tensor hil_runtime_output(size_t index) { return View(interpreter->output(index)); }

void hil_runtime_reset(void) {
  interpreter->Reset();
  if (Selected().resource_variables) RestoreVariables();
}

bool hil_runtime_invoke(void) { return interpreter->Invoke() == kTfLiteOk; }

// The profiler is attached only now, so that it costs the other inferences nothing.
bool hil_runtime_profile(void) {
  LayerTimer timer;
  interpreter->Context().profiler = static_cast<tflite::MicroProfilerInterface *>(&timer);
  bool succeeded = hil_runtime_invoke();
  interpreter->Context().profiler = nullptr;
  return succeeded;
}
