"""Each op has a row in the table of samples, or a reason to be tested elsewhere."""

from samples import OPS

import ctensor as ct
from ctensor import _core

TESTED_ELSEWHERE = {
    "metadata": "size stride dim numel storage_offset data_ptr is_contiguous is_floating_point is_complex has_names "
    "element_size untyped_storage is_conj is_neg",
    "autograd's controls": "requires_grad_ retain_grad detach_ grad backward register_hook "
    "register_post_accumulate_grad_hook",
    "random draws": "rand rand_like randn randn_like randint randint_like randperm uniform_ random_ normal_ "
    "exponential_ bernoulli_ normal bernoulli multinomial dropout cauchy_ log_normal_ geometric_ dropout1d dropout2d "
    "dropout3d alpha_dropout feature_alpha_dropout poisson binomial",
    "factories": "empty empty_like new_empty zeros ones full tensor new_tensor as_tensor new arange linspace logspace "
    "eye tril_indices triu_indices zeros_like ones_like full_like new_zeros new_ones new_full "
    "scalar_tensor empty_strided new_empty_strided",
    "frequencies and windows": "fftfreq rfftfreq bartlett_window blackman_window hamming_window hann_window "
    "kaiser_window bartlett blackman cosine exponential gaussian general_cosine general_hamming hamming hann kaiser "
    "nuttall",
    "writes without an out-of-place form": "copy_ fill_ zero_ fill_diagonal_ float_power_",
    "casts": "to bool byte char short int long half bfloat16 float double cfloat cdouble type type_as cpu cuda "
    "as_subclass to_dense",
    "results that are no tensors": "item tolist allclose equal",
    "interchange": "from_numpy numpy from_dlpack __dlpack__ __dlpack_device__ __getstate__ __reduce_ex__ __copy__ "
    "__deepcopy__",
    "the array API": "__array_namespace__ to_device",
    "names": "rename rename_ refine_names align_to align_as",
    "layers with tests of their own": "grid_sample affine_grid ctc_loss upsample upsample_nearest upsample_bilinear",
    "views that depend on the layout": "as_strided as_strided_scatter",
    "coordinates": "unravel_index",
    "margins, likelihoods and bags": "margin_ranking_loss hinge_embedding_loss cosine_embedding_loss soft_margin_loss "
    "multilabel_soft_margin_loss multi_margin_loss multilabel_margin_loss triplet_margin_loss gaussian_nll_loss "
    "triplet_margin_with_distance_loss poisson_nll_loss embedding_bag multi_head_attention_forward",
    "layers and losses": "scaled_dot_product_attention mse_loss l1_loss huber_loss smooth_l1_loss kl_div nll_loss "
    "binary_cross_entropy binary_cross_entropy_with_logits cross_entropy embedding one_hot normalize batch_norm",
}


def ops_called_by(row):
    """A row with `via` names no op, so a subclass finds out which it calls."""
    called = set()

    class Listening(ct.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            called.add(func)
            return super().__torch_function__(func, types, args, kwargs)

    for call in row.all_calls if row.via else ():
        row.run(call, [ct.tensor(array).as_subclass(Listening) for array in call.arrays(row.dtypes[-1])])
    return called or set(row.spellings())


def test_each_op_has_a_row():
    assert ct.signal.windows  # no row imports these ops
    sampled = set().union(*map(ops_called_by, OPS))
    without_row = {op.name for op in _core.all_ops if op not in sampled and op.out_of_place is None}
    assert without_row == {name for names in TESTED_ELSEWHERE.values() for name in names.split()}
