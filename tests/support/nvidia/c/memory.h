/* The host cannot touch a device address: it is a reserved range, and the bytes are elsewhere. */
enum { DEVICE = 1, PINNED, MANAGED };
typedef struct { int live; char *address, *bytes; size_t size; } Block; /* live: one of the above */
static Block blocks[256];

static Block *block_at(const void *pointer) {
    const char *address = pointer;
    EACH(it, blocks)
        if (it->live && address >= it->address && address < it->address + it->size) return it;
    return NULL;
}

/* Where the bytes are that the GPU sees at an address, or NULL. TensorRT's fake asks too. */
char *standInBytes(const void *pointer, size_t size) {
    Block *block = block_at(pointer);
    if (!block) return NULL;
    size_t offset = (const char *)pointer - block->address;
    return size <= block->size - offset ? block->bytes + offset : NULL;
}

void standInFault(void) { fault = ErrorIllegalAddress; }

static int allocate(void **pointer, size_t size, int kind) {
    if (!size) return *pointer = NULL, Success;
    EACH(it, blocks) {
        if (it->live || size >> 32) continue;
        int flags = MAP_PRIVATE | MAP_ANONYMOUS;
        char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
        if (bytes == MAP_FAILED) break;
        memset(bytes, 0xff, size); /* NaN, until something is written */
        char *address = kind == DEVICE ? mmap(NULL, size, PROT_NONE, flags, -1, 0) : bytes;
        *it = (Block){kind, address, bytes, size};
        return *pointer = address, Success;
    }
    return fail(ErrorMemoryAllocation);
}

int cudaDeviceSynchronize(void);

static int release(void *pointer, int pinned) {
    if (!pointer) return Success;
    Block *block = block_at(pointer);
    if (!block || block->address != pointer || (block->live == PINNED) != pinned)
        return fail(ErrorInvalidValue);
    int error = cudaDeviceSynchronize();
    if (error) return error;
    munmap(block->bytes, block->size);
    if (block->live == DEVICE) munmap(block->address, block->size);
    return block->live = 0, Success;
}

int cudaMalloc(void **pointer, size_t size) { return allocate(pointer, size, DEVICE); }
int cudaMallocHost(void **pointer, size_t size) { return allocate(pointer, size, PINNED); }
int cudaHostAlloc(void **to, size_t size, unsigned flags) { return allocate(to, size, PINNED); }
int cudaMallocManaged(void **to, size_t size, unsigned flags) { return allocate(to, size, MANAGED); }
int cudaFree(void *pointer) { return release(pointer, 0); }
int cudaFreeHost(void *pointer) { return release(pointer, 1); }

int cudaHostGetDevicePointer(void **device, void *host, unsigned flags) {
    Block *block = block_at(host);
    if (flags || !block || block->live != PINNED) return fail(ErrorInvalidValue);
    return *device = host, Success;
}
