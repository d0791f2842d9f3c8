"""The same networks in PyTorch, on its fused CPU kernels."""

import torch
from torch import nn
from torch.nn import functional

LAYERS = {"lstm": nn.LSTM, "gru": nn.GRU, "elman": nn.RNN}


class Peer(nn.Module):
    """A copy of a one-layer rnncli model."""

    def __init__(self, model):
        super().__init__()
        config, p = model.config, {name: torch.tensor(W.copy()) for name, W in model.params.items()}
        self.V, self.bfloat16 = config.outputs, False
        self.rnn = LAYERS[config.cell](config.embedding or self.V, config.hidden)
        self.E = nn.Parameter(p["E"].T.contiguous()) if config.embedding else None
        self.W_ya, self.b_y = (
            self.E if config.tied else nn.Parameter(p["W_ya"]),
            nn.Parameter(p["b_y"]),
        )
        second_bias = torch.zeros_like(p["b_a"])
        if config.cell == "gru":
            second_bias[2 * config.hidden :] = p["b_an"]
        weights = p["W_ax"], p["W_aa"], p["b_a"], second_bias
        self.rnn.load_state_dict(dict(zip(self.rnn.state_dict(), weights, strict=True)))

    def inputs(self, x):
        return (
            functional.one_hot(x, self.V).float()
            if self.E is None
            else functional.embedding(x, self.E)
        )

    def logits(self, a):
        return functional.linear(a, self.W_ya, self.b_y)

    def precision(self):
        return torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16)

    def training_steps(self, ids, B, T):
        """Take a step each time round: forward, backward, clip, AdamW."""
        optimizer = torch.optim.AdamW(self.parameters(), 0.002, (0.9, 0.99), fused=True)
        rows, state = torch.tensor(ids[: len(ids) // B * B]).long().view(B, -1).T.contiguous(), None
        while True:
            for t in range(0, len(rows) - T - 1, T):
                with self.precision():
                    a, state = self.rnn(self.inputs(rows[t : t + T]), state)
                    loss = functional.cross_entropy(
                        self.logits(a).flatten(0, 1), rows[t + 1 : t + T + 1].flatten()
                    )
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(self.parameters(), 0.5, foreach=True)
                optimizer.step()
                state = (
                    tuple(s.detach() for s in state) if isinstance(state, tuple) else state.detach()
                )
                yield

    @torch.inference_mode()
    def sample(self, length):
        """By LSTMCell, which for one step is faster than LSTM."""
        cell = nn.LSTMCell(self.rnn.input_size, self.rnn.hidden_size)
        cell.load_state_dict(
            dict(zip(cell.state_dict(), self.rnn.state_dict().values(), strict=True))
        )
        one_hot, x, state, ids = torch.eye(self.V), torch.tensor([1]), None, []
        with self.precision():
            for _ in range(length):
                state = cell(one_hot[x], state)
                x = torch.multinomial((self.logits(state[0])[0].float() / 0.8).softmax(0), 1)
                ids.append(x.item())
        return ids

    @torch.inference_mode()
    def stream_loss(self, ids):
        y, state, total = torch.tensor(ids).long(), None, 0.0
        x = torch.cat([torch.tensor([1]), y[:-1]])
        with self.precision():
            for x_part, y_part in zip(x.split(2048), y.split(2048), strict=True):
                a, state = self.rnn(self.inputs(x_part[:, None]), state)
                total += functional.cross_entropy(
                    self.logits(a[:, 0]), y_part, reduction="sum"
                ).item()
        return total

    @torch.inference_mode()
    def lines_loss(self, lines):
        """In batches of lines of like length, with the softmax on real tokens only."""
        lines, total = sorted((torch.tensor(ids).long() for ids in lines), key=len), 0.0
        with self.precision():
            for start in range(0, len(lines), 64):
                y = nn.utils.rnn.pad_sequence(lines[start : start + 64], padding_value=-1)
                x = torch.cat([torch.ones_like(y[:1]), y[:-1].clamp(0)])
                a = self.rnn(self.inputs(x))[0][y >= 0]
                for a_part, y_part in zip(a.split(256), y[y >= 0].split(256), strict=True):
                    total += functional.cross_entropy(
                        self.logits(a_part), y_part, reduction="sum"
                    ).item()
        return total
