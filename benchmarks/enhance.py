"""Times `enhance --model detail` on a uint8 frame, beside the same model in plain torch.

python benchmarks/enhance.py [cpu|cuda]

On a CPU that is the network and the fused kernel at 1080p; on a GPU, the fused kernel at 2160p.
"""

import sys

import cv2
import torch

from warpcli import io, nn
from warpcli.bench import peers
from warpcli.bench.measure import seconds
from warpcli.enhance import model_files
from warpcli.enhance.looks import view_of
from warpcli.nn import bridge
from warpcli.ops.bilateral import Slice
from warpcli.ops.engine import open_engine
from warpcli.threads import usable_cores


@torch.no_grad()
def main(device_name: str = "cpu") -> None:
    device, network = torch.device(device_name), model_files.read_model(model_files.locate("detail"))
    frame = cv2.resize(io.read_image("samples/frame_a.png"), (1920, 1080) if device.type == "cpu" else (3840, 2160))
    model = nn.HDRNet().to(device)
    model.load_state_dict({name: torch.from_numpy(value) for name, value in network.state.items()})
    images = [torch.from_numpy(frame).to(device, copy=True).permute(2, 0, 1)[None] for _ in range(6)]
    if device.type == "cpu":
        engine = open_engine("cpu", usable_cores())
        ours = [lambda: Slice.run(engine, frame, network.guide, network.grid(view_of(frame, network.view_side)), True)]
    else:
        weights, grid = (
            torch.from_numpy(network.guide.weights).to(device)[None, None, None],
            model.grid(images[0])[0].contiguous(),
        )
        op, gpu = Slice(True, network.guide.kind), bridge.kernels_for(grid)
        ours = [
            lambda image=image: bridge.launch(op, gpu, (image, weights, grid, torch.empty_like(image)))
            for image in images
        ]
    theirs = [lambda: peers.bilateral_slice(images[0], model.guide(images[0] / 255), model.grid(images[0]))]
    for call in (*ours, *theirs):
        call()
    fused, plain = seconds(ours, device), seconds(theirs, device)
    print(f"warpcli {1000 * fused:.3f} ms, torch {1000 * plain:.1f} ms: {plain / fused:.0f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
