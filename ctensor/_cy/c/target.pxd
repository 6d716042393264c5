cdef extern from "core/target.h":
    int ct_target_count()
    const char *ct_target_name(int target)
    void ct_set_default_target(int target)
    int ct_thread_target()
    void ct_set_thread_target(int target)
    int ct_current_target()
