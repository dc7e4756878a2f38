// CUDA's driver and runtime, as far as TVM and the probe call them. A "cubin" is a shared library
// from the fake nvcc. The threads of a block are fibres, each of which runs to its next barrier,
// so a missing barrier gives wrong numbers. The host cannot touch the GPU's memory, which starts
// as NaNs and ends at a page that nothing may touch.
#include <dlfcn.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

struct Index { unsigned x, y, z; };
struct Launch { Index grid, block; unsigned shared_bytes; };
using Kernel = void (*)(void**);
enum Status { OK = 0, INVALID_VALUE = 1, NO_BINARY_FOR_GPU = 209, NOT_FOUND = 500 };
extern "C" { Index threadIdx, blockIdx; }

namespace {
constexpr size_t PAGE = 4096, ALIGNMENT = 256, STACK = 32 * 1024, MAX_THREADS = 1024;
constexpr size_t MEMORY = size_t(1) << 32;

// All of the GPU's memory is one range, which is open only during a copy or a launch.
struct Memory {
  char* start = (char*)mmap(0, MEMORY, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  char* next = start;
  std::map<char*, size_t> pages;
  bool holds(const void* at) { return at >= start && at < next; }
  void protect(int access) { for (auto [at, size] : pages) mprotect(at, size, access); }
} memory;

struct Opened {
  Opened() { memory.protect(PROT_READ | PROT_WRITE); }
  ~Opened() { memory.protect(PROT_NONE); }
};

enum State { RUNNING, AT_BARRIER, IN_EXCHANGE, DONE };
struct Fibre { jmp_buf place; bool exists; State state; uint64_t offered, shown; };
Fibre fibres[MAX_THREADS];
unsigned current;
jmp_buf scheduler;
Kernel kernel;
void** arguments;

void wait_as(State state) {
  fibres[current].state = state;
  if (!_setjmp(fibres[current].place)) _longjmp(scheduler, 1);
}

void live() {
  while (true) kernel(arguments), wait_as(DONE);
}

void resume(unsigned thread, Index block) {
  current = thread;
  threadIdx = {thread % block.x, thread / block.x % block.y, thread / block.x / block.y};
  if (_setjmp(scheduler)) return;
  if (fibres[thread].exists) _longjmp(fibres[thread].place, 1);
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {malloc(STACK), 0, STACK};
  makecontext(&context, live, 0);
  fibres[thread].exists = true;
  setcontext(&context);
}

// False if some threads wait at a barrier that others never reach.
bool run_block(Index block) {
  unsigned threads = block.x * block.y * block.z;
  for (unsigned at = 0; at < threads; at++) fibres[at].state = RUNNING;
  for (State due = RUNNING;;) {
    unsigned counts[4] = {};
    for (unsigned at = 0; at < threads; at++) fibres[at].shown = fibres[at].offered;
    for (unsigned at = 0; at < threads; at++) {
      if (fibres[at].state == due) resume(at, block);
      counts[fibres[at].state]++;
    }
    due = counts[IN_EXCHANGE] ? IN_EXCHANGE : AT_BARRIER;
    if (due == AT_BARRIER && counts[DONE]) return counts[DONE] == threads;
  }
}

int attribute(int* value, int which) {
  static const std::map<int, int> known = {{16, 16}, {18, 1}, {75, SM / 10}, {76, SM % 10}};
  return known.count(which) ? (*value = known.at(which), OK) : INVALID_VALUE;
}
}  // namespace

extern "C" {
void __syncthreads() { wait_as(AT_BARRIER); }

uint64_t exchange_in_warp(uint64_t value, int lane, int delta, int width) {
  fibres[current].offered = value;
  wait_as(IN_EXCHANGE);
  int own = current % width, other = lane < 0 ? own + delta : lane % width;
  return other < width ? fibres[current - own + other].shown : value;
}

int cuModuleLoadData(void** module, const char* image) {
  int sm, size, header;
  if (sscanf(image, "sm_%d %d:%n", &sm, &size, &header) != 2 || sm != SM) return NO_BINARY_FOR_GPU;
  dlopen("libcudart.so.13", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);  // for the kernels' barriers
  int file = memfd_create("cubin", 0);
  if (write(file, image + header, size) != size) return INVALID_VALUE;
  *module = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
  return *module ? OK : NO_BINARY_FOR_GPU;
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
  *function = dlsym(module, (std::string("enter_") + name).c_str());
  return *function ? OK : NOT_FOUND;
}

int cuLaunchKernelEx(const Launch* launch, Kernel function, void** given, void**) {
  Index grid = launch->grid, block = launch->block;
  if (block.x * block.y * block.z > MAX_THREADS || grid.y > 65535 || grid.z > 65535) return INVALID_VALUE;
  Opened opened;
  kernel = function, arguments = given;
  for (unsigned at = 0; at < grid.x * grid.y * grid.z; at++) {
    blockIdx = {at % grid.x, at / grid.x % grid.y, at / grid.x / grid.y};
    if (!run_block(block)) return INVALID_VALUE;
  }
  return OK;
}

int cudaMalloc(char** pointer, size_t size) {
  size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  size_t whole = (size + PAGE - 1) / PAGE * PAGE;
  mprotect(memory.next, whole, PROT_WRITE);
  memset(memory.next, 0xff, whole);
  mprotect(memory.next, whole, PROT_NONE);
  memory.pages[memory.next] = whole;
  *pointer = memory.next + whole - size;
  memory.next += whole + PAGE;
  return OK;
}

int cudaFree(char* pointer) {
  return memory.pages.erase(pointer - uintptr_t(pointer) % PAGE) ? OK : INVALID_VALUE;
}

int cudaMemcpyAsync(void* to, const void* from, size_t size, int kind, void*) {
  if (kind != memory.holds(to) + 2 * memory.holds(from)) return INVALID_VALUE;
  Opened opened;
  memcpy(to, from, size);
  return OK;
}

const char* cudaGetErrorString(int status) {
  return status == NO_BINARY_FOR_GPU ? "CUDA_ERROR_NO_BINARY_FOR_GPU" : "CUDA_ERROR_INVALID_VALUE";
}
const char* cudaGetErrorName(int status) { return cudaGetErrorString(status); }
int cuGetErrorName(int status, const char** name) { return *name = cudaGetErrorName(status), OK; }
int cuGetErrorString(int status, const char** name) { return cuGetErrorName(status, name); }
int cuDeviceGet(int* device, int) { return *device = 0, OK; }
int cuDeviceGetName(char* name, int size, int) { return snprintf(name, size, "Fake"), OK; }
int cuDeviceTotalMem_v2(size_t* size, int) { return *size = MEMORY, OK; }
int cuDeviceGetAttribute(int* value, int which, int) { return attribute(value, which); }
int cudaDeviceGetAttribute(int* value, int which, int) { return attribute(value, which); }
int cuDriverGetVersion(int* version) { return *version = 13000, OK; }
int cudaGetDevice(int* device) { return *device = 0, OK; }
int cudaGetDeviceCount(int* count) { return *count = 1, OK; }
int cudaMemGetInfo(size_t* free, size_t* total) { return *free = *total = MEMORY, OK; }

#define DOES_NOTHING(name) int name() { return OK; }
DOES_NOTHING(cuInit) DOES_NOTHING(cuModuleUnload) DOES_NOTHING(cudaSetDevice)
DOES_NOTHING(cudaStreamSynchronize) DOES_NOTHING(cudaGetLastError) DOES_NOTHING(cudaPeekAtLastError)

#define REFUSES(name) int name() { return INVALID_VALUE; }
REFUSES(cuFuncSetAttribute) REFUSES(cuTensorMapEncodeTiled) REFUSES(cudaEventCreate)
REFUSES(cudaEventDestroy) REFUSES(cudaEventElapsedTime) REFUSES(cudaEventRecord)
REFUSES(cudaEventSynchronize) REFUSES(cudaFreeHost) REFUSES(cudaGetDeviceProperties)
REFUSES(cudaGraphDestroy) REFUSES(cudaGraphExecDestroy) REFUSES(cudaGraphInstantiate)
REFUSES(cudaGraphLaunch) REFUSES(cudaMallocHost) REFUSES(cudaMemcpyPeerAsync)
REFUSES(cudaStreamBeginCapture) REFUSES(cudaStreamCreate) REFUSES(cudaStreamCreateWithFlags)
REFUSES(cudaStreamDestroy) REFUSES(cudaStreamEndCapture) REFUSES(cudaStreamWaitEvent)
}
