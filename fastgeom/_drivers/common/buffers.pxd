# A growing array of plain data, for code without the GIL. Unlike std::vector it throws no exception and does not
# clear new items, and realloc can move a large one without copying it. Python's raw allocator is the C
# library's, but tracemalloc sees it.

cdef extern from * nogil:
    """
    #include <utility>
    #if defined(__linux__)
    #include <sys/mman.h>
    #endif
    // As NumPy does for its large arrays: huge pages fault less often, and make random access faster.
    inline void ask_for_huge_pages(void* data, size_t size) {
    #if defined(MADV_HUGEPAGE)
        size_t into_page = size_t(data) % 4096;
        if (size >= 1 << 22) madvise((char*)data - into_page, size + into_page, MADV_HUGEPAGE);
    #endif
    }
    template <class T> struct Buffer {
        T* data = nullptr;
        Py_ssize_t size = 0, capacity = 0;
        Buffer() = default;
        Buffer(Buffer&& other) noexcept
            : data(std::exchange(other.data, nullptr)), size(other.size), capacity(other.capacity) {}
        ~Buffer() { PyMem_RawFree(data); }
        void release() { PyMem_RawFree(std::exchange(data, nullptr)), size = capacity = 0; }
        T& operator[](Py_ssize_t i) { return data[i]; }
        bool resize(Py_ssize_t count) {
            if (count > capacity) {
                Py_ssize_t room = count > 2 * capacity ? count : 2 * capacity;
                void* grown = PyMem_RawRealloc(data, room * sizeof(T));
                if (!grown) return false;
                ask_for_huge_pages(grown, room * sizeof(T));
                data = (T*)grown, capacity = room;
            }
            size = count;
            return true;
        }
    };
    """
    cdef cppclass Buffer[T]:
        T* data
        Py_ssize_t size
        T& operator[](Py_ssize_t)
        void release()
        bint resize(Py_ssize_t count)  # false when memory has run out
