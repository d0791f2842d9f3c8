"""The network and its gradients. Arrays in, arrays out: nothing here knows text.

Shapes are given in these letters: T time steps, B rows in a batch, H hidden units, V tokens,
N inputs to a layer, G gates, and S numbers in a layer's state.

Time comes first and units last, as in (T, B, H). A batch holds one vector in each row, so the
equations' W a is written `a @ W.T`, as in PyTorch. The gradient ∂L/∂a is called `da`.
"""

import numpy as np

# Every training step makes and frees the same arrays. Linux's allocator would give that memory
# back to the system each time, at a cost of a fifth of the step. It stops doing so once it has
# seen one large block freed, so free one now. The block is never touched, so this costs nothing.
np.empty(30 << 20, np.uint8)
