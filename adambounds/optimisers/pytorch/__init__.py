"""Reading live PyTorch objects, which are never changed. Other modules import these only at need."""

from adambounds.optimisers.extras import library

library("torch")
