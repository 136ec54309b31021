// A stand-in for CUDA's driver, with two devices. It keeps the real one's rules on contexts, and notes the last launch.
#include <cstddef>
#include <cstring>
#include <vector>

enum { SUCCESS = 0, INVALID_VALUE = 1, NOT_INITIALIZED = 3, INVALID_IMAGE = 200, INVALID_CONTEXT = 201, INVALID_HANDLE = 400, NOT_FOUND = 500 };

struct Context { int device; };
struct Launch { long long device, stream, blocks, threads, size; char parameters[4096]; };

static Context contexts[2] = {{0}, {1}};
static thread_local std::vector<Context*> stack;
static bool is_initialized;

#pragma GCC visibility push(default)
extern "C" {

Launch last_launch;
int context_depth() { return stack.size(); }

int cuInit(unsigned) { return is_initialized = true, SUCCESS; }
int cuDeviceGet(int* device, int index) { return *device = index, !is_initialized ? NOT_INITIALIZED : index > 1; }
int cuDevicePrimaryCtxRetain(Context** context, int device) { return *context = contexts + device, SUCCESS; }
int cuCtxPushCurrent_v2(Context* context) { return stack.push_back(context), SUCCESS; }

int cuCtxPopCurrent_v2(Context** context) {
    if (stack.empty()) return INVALID_CONTEXT;
    return *context = stack.back(), stack.pop_back(), SUCCESS;
}

int cuGetErrorName(int status, const char** name) {
    return *name = status == INVALID_IMAGE ? "CUDA_ERROR_INVALID_IMAGE" : status == NOT_FOUND ? "CUDA_ERROR_NOT_FOUND" : nullptr, SUCCESS;
}

// A module and its function belong to the context that loaded them, which stands for both.
int cuModuleLoadData(Context** module, const char* image) {
    if (stack.empty()) return INVALID_CONTEXT;
    return *module = stack.back(), strncmp(image, "\177ELF", 4) ? INVALID_IMAGE : SUCCESS;
}

int cuModuleGetFunction(Context** function, Context* module, const char* name) {
    if (stack.empty() || stack.back() != module) return INVALID_CONTEXT;
    return *function = module, strcmp(name, "missing") ? SUCCESS : NOT_FOUND;
}

int cuLaunchKernel(
    Context* function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned threads_y, unsigned threads_z,
    unsigned shared, void* stream, void** parameters, void** extra
) {
    if (stack.empty() || stack.back() != function) return INVALID_HANDLE;
    if (!x || x >= 1u << 31 || y * z * threads_y * threads_z != 1 || !threads || threads > 1024 || shared) return INVALID_VALUE;
    if (parameters || extra[0] != (void*)1 || extra[2] != (void*)2 || extra[4] || *(size_t*)extra[3] > 4096) return INVALID_VALUE;
    last_launch = {function->device, (long long)stream, x, threads, (long long)*(size_t*)extra[3]};
    memcpy(last_launch.parameters, extra[1], last_launch.size);
    return SUCCESS;
}
}
