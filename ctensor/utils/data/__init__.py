"""Data sets, and loading them in batches."""

from ctensor.utils.data._collate import default_collate as default_collate, default_convert as default_convert
from ctensor.utils.data.dataloader import DataLoader as DataLoader, get_worker_info as get_worker_info
from ctensor.utils.data.dataset import (
    ConcatDataset as ConcatDataset,
    Dataset as Dataset,
    IterableDataset as IterableDataset,
    Subset as Subset,
    TensorDataset as TensorDataset,
    random_split as random_split,
)
from ctensor.utils.data.distributed import DistributedSampler as DistributedSampler
from ctensor.utils.data.sampler import (
    BatchSampler as BatchSampler,
    RandomSampler as RandomSampler,
    Sampler as Sampler,
    SequentialSampler as SequentialSampler,
    SubsetRandomSampler as SubsetRandomSampler,
    WeightedRandomSampler as WeightedRandomSampler,
)
