# Growing a vector without the GIL, where an exception cannot pass.

from libcpp.vector cimport vector


cdef extern from * nogil:
    """
    #include <new>
    #include <vector>
    template <class T> static bool resized(std::vector<T>& items, size_t size) {
        try { items.resize(size); } catch (const std::bad_alloc&) { return false; }
        return true;
    }
    """
    bint resized[T](vector[T]& items, size_t size)  # false when memory has run out
