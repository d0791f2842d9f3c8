"""The numbers that trace shows, against PyTorch's autograd."""

import numpy as np
import pytest
from pytest import approx
from toys import CLASSES, TAGGED, cells, losses, records, toy

CELLS = ["elman", "gru", "lstm", "jordan"]


def unrolled(torch, cell, p, prefix, inputs):
    """Each step's a<t> and gates for one layer in one direction, from the equations."""
    W_ax, W_aa, b_a = (p[prefix + name] for name in ("W_ax", "W_aa", "b_a"))
    c, s = torch.zeros(6).double(), torch.zeros(W_aa.shape[1]).double()
    a, outputs = p.get(prefix + "a0", c), []
    for x in inputs:
        z, u = W_ax @ x + b_a, W_aa @ (s if cell == "jordan" else a)
        if cell == "lstm":
            i, f, g, o = (z + u).chunk(4)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            a = o.sigmoid() * c.tanh()
            gates = {"forget": f.sigmoid(), "update": i.sigmoid(), "output": o.sigmoid()}
            inside = {"c": c, "candidate": g.tanh(), **gates}
        elif cell == "gru":
            r, keep = (z + u)[:12].sigmoid().chunk(2)
            n = (z[12:] + r * (u[12:] + p[prefix + "b_an"])).tanh()
            a, inside = (1 - keep) * n + keep * a, {"candidate": n, "update": 1 - keep, "reset": r}
        else:
            a, inside = (z + u).tanh(), {}
        if cell == "jordan":
            s = 0.5 * s + (p["W_ya"] @ a + p["b_y"]).softmax(0)
        outputs.append({"a": a, **inside})
    return outputs


def check_against_autograd(cli, model, x, y, *arguments):
    torch = pytest.importorskip("torch")
    config = model.data.config
    p = {n: torch.tensor(W).double().requires_grad_() for n, W in model.data.params.items()}
    a = torch.eye(config.inputs).double()[torch.tensor(x).long()].sum(1)
    a = a @ p["E"].T if config.embedding else a

    def joined(name):
        return torch.cat([torch.stack([step[name] for step in way]) for way in ways], 1)

    for layer in config.prefixes:
        ways = [unrolled(torch, config.cell, p, layer[0], a)]
        if config.bidirectional:
            ways.append(unrolled(torch, config.cell, p, layer[1], a.flip(0))[::-1])
        a = joined("a")
    rows = torch.cat([ways[0][-1]["a"], ways[1][0]["a"]])[None] if config.whole_line else a
    log_p = (rows @ (p["E"] if config.tied else p["W_ya"].T) + p["b_y"]).log_softmax(1)
    L = -log_p[range(len(y)), y]

    def norms(loss, names="a"):
        parts = [[step[name] for step in way] for way in ways for name in names if name in way[0]]
        da = (
            torch.autograd.grad(loss, way, retain_graph=True, materialize_grads=True)
            for way in parts
        )
        return torch.cat([torch.stack(way) for way in da], 1).norm(dim=1).tolist()

    [found] = records(cli("trace", *arguments, "--json", "--save", "trace.npz"))
    scored = found["steps"][-len(y) :]
    assert found["loss"] == approx(L.sum().item())
    assert [step["loss"] for step in scored] == approx(L.tolist())
    assert [step["probability"] for step in scored] == approx((-L).exp().tolist())
    assert [step["gradient"] for step in found["steps"]] == approx(norms(L.sum()))
    assert [step["last_gradient"] for step in found["steps"]] == approx(norms(L[-1]))
    assert [step["state_gradient"] for step in found["steps"]] == approx(norms(L.sum(), "ac"))
    assert [step["last_state_gradient"] for step in found["steps"]] == approx(norms(L[-1], "ac"))
    [followed] = records(cli("trace", *arguments, "--json", "--unit", config.width - 1))
    L.sum().backward()
    assert found["gradients"] == approx({n: p[n].grad.norm().item() for n in config.learnt})
    with np.load("trace.npz") as kept:
        for name in "a", "c", "candidate", "forget", "update", "output", "reset":
            assert (name in kept) == (name in followed["steps"][0]) == (name in ways[0][0])
            if name in kept:
                expected = joined(name).detach().numpy()
                assert kept[name] == approx(expected)
                assert [step[name] for step in followed["steps"]] == approx(expected[:, -1])
        assert kept["y_hat"][-len(y) :] == approx(log_p.exp().detach().numpy())
        assert (kept["x"].tolist(), kept["y"][-len(y) :].tolist()) == ([r[0] for r in x], y)
        for name in config.learnt:
            array = name.split(".")[-1]
            assert kept[name.removesuffix(array) + "d" + array] == approx(p[name].grad.numpy())
    return found["steps"]


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("deep", [False, True])
def test_a_language_model(cli, cell, deep):
    more = {"embedding": 6, "initial_state": "random", "layers": 1 if cell == "jordan" else 2}
    model = toy(cell=cell, **more if deep else {})
    y = [2, 3, 0, 1, 4, 2]
    steps = check_against_autograd(cli, model, [[k] for k in [1, *y[:-1]]], y, "ab韓\nca")
    assert [(s["t"], s["x"], s["y"]) for s in steps[:2]] == [(1, "\n", "a"), (2, "a", "b")]


@pytest.mark.parametrize("options", [{"bidirectional": False}, {"cell": "lstm", "layers": 2}])
def test_a_tagger(cli, options):
    model, tags = toy(TAGGED, task="tag", **options), "B-PER I-PER O B-LOC"
    x, y = model.data.features.encode("韓信在楚"), list(map(model.data.labels.index, tags.split()))
    steps = check_against_autograd(cli, model, x, y, "韓信在楚", "--labels", tags)
    assert [(s["x"], s["y"]) for s in steps[:2]] == [("韓", "B-PER"), ("信", "I-PER")]
    assert model.trace("韓信在楚").targets == model.label("韓信在楚").tags


def test_a_classifier(cli):
    model = toy(CLASSES, task="classify", level="char", cell="gru", embedding=4)
    x, y = model.data.features.encode("fine"), [model.data.labels.index("bad")]
    steps = check_against_autograd(cli, model, x, y, "fine", "--labels", "bad")
    assert [step["y"] for step in steps] == [None, None, None, "bad"]


@pytest.mark.parametrize("cell", CELLS)
def test_the_steps_shares_add_up_to_the_gradient(cell):
    trace = toy(cell=cell, initial_state="random").trace("abcab")
    assert trace.gap < 1e-12
    assert trace.sums[0] == approx(np.linalg.norm(trace.grads["W_aa"]))
    assert trace.sums[-1] == approx(trace.shares[-1])


@pytest.mark.parametrize("lines", [None, True])
def test_a_pipe_gets_evals_losses_as_tsv(cli, lines):
    model = toy(lines=lines)
    header, *rows = cells(cli("trace", "ab\nc", "--header"))
    assert header[:5] == ["t", "x", "y", "probability", "loss"]
    assert header[5:] == ["gradient", "last_gradient", "state_gradient", "last_state_gradient"]
    assert [float(row[4]) for row in rows] == approx(losses(model, "ab\nc"))


@pytest.mark.parametrize("words", [[""], ["韓" * 1001], ["韓信", "--labels", "O"]], ids=len)
def test_text_or_labels_that_do_not_fit_are_a_usage_error(cli, words):
    toy(TAGGED, task="tag")
    result = cli("trace", *words)
    assert result.code == 2 and "must" in result.err


@pytest.mark.parametrize("unit", [-1, 6])
def test_a_unit_that_does_not_exist_is_refused_before_saving(cli, tmp_path, unit):
    toy()
    result = cli("trace", "abc", "--unit", unit, "--save", "trace.npz")
    assert result.code == 2 and "from 0 to 5" in result.err
    assert not (tmp_path / "trace.npz").exists()


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_the_gates_give_the_states_of_pytorchs_own_cells(cell):
    torch = pytest.importorskip("torch")
    model = toy(cell=cell)
    trace, p = model.trace("abcab"), model.data.params
    V = p["W_ax"].shape[1]
    peer = (torch.nn.LSTMCell if cell == "lstm" else torch.nn.GRUCell)(V, 6)
    b_hh = np.zeros(24) if cell == "lstm" else np.r_[np.zeros(12), p["b_an"]]
    weights = {"weight_ih": p["W_ax"], "weight_hh": p["W_aa"], "bias_ih": p["b_a"], "bias_hh": b_hh}
    peer.load_state_dict({name: torch.tensor(W) for name, W in weights.items()})
    state, memory = None, np.zeros(6)
    for t, x in enumerate(trace.x):
        state = peer(torch.eye(V)[x], state)
        kept = trace.forget[t] if cell == "lstm" else 1 - trace.update[t]
        memory = kept * memory + trace.update[t] * trace.candidate[t]
        if cell == "lstm":
            ours, theirs = np.array([trace.output[t] * np.tanh(memory), memory]), torch.stack(state)
        else:
            ours, theirs = memory, state
        assert ours == approx(theirs.detach().numpy(), abs=1e-5)


def test_predictions_are_computed_in_blocks_and_kept_only_when_read(monkeypatch):
    model, text = toy(), "abcab\ncca" * 3
    whole = model.trace(text)
    monkeypatch.setattr("rnncli.trace.LOGITS_AT_ONCE", 1)
    trace = model.trace(text)
    ids, probabilities = trace.likeliest(3)
    assert "y_hat" not in vars(trace)
    assert trace.y_hat == approx(whole.y_hat)
    assert ids.tolist() == np.argsort(-whole.y_hat)[:, :3].tolist()
    assert probabilities == approx(-np.sort(-whole.y_hat)[:, :3])
    assert all(trace.grads[name] == approx(grad) for name, grad in whole.grads.items())
