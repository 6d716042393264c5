# Regions of the graph: the nodes that were made after some mark, and what lies just outside them.


def graph_mark():
    """Return a mark that all present nodes come before."""
    return process.nodes_made


def is_after(Tensor x not None, uint64_t mark):
    return node_of(x) is not None and x.node._sequence > mark


cdef list nodes_behind(list roots, uint64_t mark):
    """Return `roots` and the nodes behind them, as far as the first ones before `mark`."""
    cdef dict found = dict.fromkeys(roots)
    cdef list order = list(found)
    for node in order:
        for source in (<Node>node).inputs or () if node is not None and (<Node>node)._sequence > mark else ():
            if source not in found:
                found[source] = None
                order.append(source)
    return [node for node in order if node is not None]


def nodes_before(tensors, uint64_t mark):
    """Return the nodes before `mark` that the region behind `tensors` reads."""
    return [node for node in nodes_behind([input_node(x) for x in tensors], mark) if (<Node>node)._sequence <= mark]


def region_gradients(tuple outputs not None, seeds, uint64_t mark, bint create_graph):
    """Run backward through the region behind `outputs` alone. Return a map from the nodes before it to gradients."""
    cdef list goals = nodes_before(outputs, mark)
    cdef dict table = run_backward(outputs, seeds, goals, None, create_graph, "checkpoint", mark)
    return {node: (<Task>table[node]).total for node in goals}


cdef list saved_behind(list roots, uint64_t mark):
    return [
        item
        for node in nodes_behind(roots, mark) if (<Node>node)._sequence > mark
        for item in (<Node>node).saved or () if type(item) is Saved
    ]


cdef int rescue_saved(Tensor x, list saved) except -1:
    """Give nodes their own copies of what they have saved from the memory of `x`, which is about to be written to."""
    cdef Saved item
    cdef Tensor copy
    for item in saved:
        if item.tensor.storage == x.storage and not is_stale(item):
            copy = copied(without_history(item.tensor), item.tensor.v.dtype, True)
            copy.node = node_of(item.tensor)
            item.tensor, item.version = copy, copy.storage.version
    return 0
