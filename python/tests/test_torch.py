"""Data-parallel training against one process on the whole batch."""

import numpy as np
import pytest


def test_training_gives_the_weights_of_one_process(run):
    def check(comm):
        import torch

        from spark_collectives.torch import all_reduce_gradients, broadcast_parameters, device

        def train(seed, rows, before=None, after_backward=None):
            torch.manual_seed(seed)
            layers = [torch.nn.Linear(20, 64), torch.nn.Tanh(), torch.nn.Linear(64, 3)]
            model = torch.nn.Sequential(*layers).to(device(comm))
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
            before and before(model)
            for _ in range(10):
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
                after_backward and after_backward(model)
                optimizer.step()
            return torch.cat([p.detach().reshape(-1) for p in model.parameters()]).cpu().numpy()

        random = np.random.default_rng(0)
        x = torch.tensor(random.normal(size=(90, 20)), dtype=torch.float32, device=device(comm))
        y = torch.tensor(random.integers(3, size=90), device=device(comm))
        # Uneven shares. With more than two ranks, one has no rows.
        own = slice(*[0, 25, 90, 90, 90][comm.rank : comm.rank + 2])
        together = train(
            comm.rank,
            own,
            lambda model: broadcast_parameters(comm, model),
            lambda model: all_reduce_gradients(comm, model, weight=len(y[own]), bucket_bytes=512),
        )
        return together, train(0, slice(None))

    results = run(check)

    for together, alone in results:
        np.testing.assert_array_equal(together, results[0][0])
        np.testing.assert_allclose(together, alone, atol=1e-6)


def test_buffers_odd_types_and_missing_gradients(run):
    def check(comm):
        import torch

        from spark_collectives.torch import all_reduce_gradients, broadcast_parameters, device

        def filled(dtype):
            return torch.full((2, 3), comm.rank, device=device(comm)).to(dtype).T

        dtypes = {"all": torch.bfloat16, "one": torch.float32, "none": torch.complex64}
        model = torch.nn.ParameterDict({name: filled(dtype) for name, dtype in dtypes.items()})
        model.register_buffer("mask", filled(torch.bool))
        broadcast_parameters(comm, model, root=1)
        assert all(bool((tensor == 1).all()) for tensor in model.state_dict().values())

        model["all"].grad = torch.full_like(model["all"], 12)
        if comm.rank == 1:
            model["one"].grad = torch.full_like(model["one"], comm.size)
        all_reduce_gradients(comm, model)
        assert bool((model["all"].grad == 12).all())
        assert bool((model["one"].grad == 1).all())
        assert model["none"].grad is None

        with pytest.raises(ValueError, match="read-only"):
            comm.all_reduce(torch.ones(1, device=device(comm)).expand(3))

    run(check)
