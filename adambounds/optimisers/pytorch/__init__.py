"""Reading live PyTorch objects, which are never changed. Other modules import these only at need."""

from adambounds.optimisers import library

library("torch")
