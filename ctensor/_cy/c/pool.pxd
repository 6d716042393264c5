from ctensor._cy.c.base cimport c_bool

cdef extern from "core/pool.h":
    enum:
        CT_MAX_THREADS
    ctypedef c_bool (*ct_poll)() noexcept
    int ct_num_threads()
    void ct_set_num_threads(int count)
    ct_poll ct_set_poll(ct_poll poll)
