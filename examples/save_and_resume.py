"""Saves a run and goes on from the file; then takes its network to torch and back."""

import numpy as np
import torch

import shatterlab as sl

X, y = sl.random_dataset(d=4, n=200)
sl.train(X, y, width=64, max_epochs=500).save("run.safetensors")

resumed = sl.train(X, y, width=64, max_epochs=1000, resume=sl.TrainResult.load("run.safetensors"))
unbroken = sl.train(X, y, width=64, max_epochs=1000)
network = resumed.networks[0]
print("as if never stopped:", np.array_equal(network.weights, unbroken.networks[0].weights))

network.save("network.safetensors")
module = sl.Network.load("network.safetensors").to_torch()
logits = module(torch.from_numpy(X))[:, 0].detach()
print("the same logits in torch:", np.allclose(logits.numpy(), network.logits(X), atol=1e-4))
print("and back:", np.array_equal(sl.Network.from_torch(module).logits(X), network.logits(X)))
