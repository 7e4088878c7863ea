// Just enough declarations for hil's adapter to compile. Nothing here does anything.
#pragma once

#include <cstddef>
#include <cstdint>

enum { kTfLiteOk, kTfLiteResource, kTfLiteFloat32, kTfLiteBool };
void MicroPrintf(const char *, ...);

struct Anything {
  template <class... Arguments> Anything(Arguments...) {}
  template <class... Arguments> static Anything *Create(Arguments...) { return nullptr; }
  static size_t GetDefaultTailUsage(bool) { return 1; }
#define RETURNS(type, name) \
  template <class... Arguments> type name(Arguments...) const { return {}; }
  RETURNS(Anything *, subgraphs) RETURNS(Anything *, operators) RETURNS(Anything *, outputs)
  RETURNS(Anything *, Get) RETURNS(Anything *, GetEvalTensor) RETURNS(Anything *, input)
  RETURNS(Anything *, output) RETURNS(uint8_t *, AllocatePersistentBuffer)
  RETURNS(size_t, size) RETURNS(size_t, inputs_size) RETURNS(size_t, outputs_size)
  RETURNS(size_t, GetPersistentUsedBytes) RETURNS(size_t, GetNonPersistentUsedBytes)
  RETURNS(int, AllocateTensors) RETURNS(int, Invoke) RETURNS(int, Reset)
  RETURNS(Anything *, builtin_options_as_CallOnceOptions) RETURNS(int, init_subgraph_index)
  RETURNS(int, InvokeSubgraph)
  Anything &graph() { return *this; }
  const Anything &context() { return *this; }

  struct { uint8_t *uint8; } data;
  size_t bytes;
  int type;
  void *profiler;
};
using TfLiteContext = Anything;
using TfLiteEvalTensor = Anything;
using TfLiteTensor = Anything;

namespace tflite {
using GreedyMemoryPlanner = Anything;
using MicroAllocator = Anything;
using MicroOpResolver = Anything;
using MicroResourceVariables = Anything;
using SingleArenaBufferAllocator = Anything;
template <int Count> struct MicroMutableOpResolver : Anything {};
struct MicroInterpreter : Anything { using Anything::Anything; };
struct MicroProfilerInterface {
  virtual uint32_t BeginEvent(const char *) = 0;
  virtual void EndEvent(uint32_t) = 0;
};
inline Anything *GetModel(const void *) { return nullptr; }
inline Anything *GetMicroContext(Anything *context) { return context; }
inline int TfLiteEvalTensorByteLength(const Anything *, size_t *) { return 0; }
}  // namespace tflite
