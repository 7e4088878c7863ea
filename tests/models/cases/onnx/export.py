"""Makes the ONNX files of this folder. It needs torch, onnxscript, onnxruntime and scikit-learn.

One small network learns the first 1,400 of scikit-learn's digits (Alpaydin and Kaynak, UCI,
CC BY 4.0). Each of PyTorch's exporters writes it, and ONNX Runtime quantises it.
"""

from pathlib import Path

import onnx
import torch
from onnxruntime import quantization
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).parent


class Digits(nn.Module):
    def __init__(self):
        super().__init__()
        first = nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
        self.features = nn.Sequential(*first, nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.ReLU())
        self.classifier = nn.Linear(128, 10)

    def forward(self, x):
        x = self.features(x)
        return self.classifier(x.view(x.size(0), -1))


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, pictures):
        self._feeds = ({"x": picture[None].numpy()} for picture in pictures)

    def get_next(self):
        return next(self._feeds, None)


torch.manual_seed(0)
digits = load_digits()
pictures = torch.tensor(digits.images[:1400, None] / 16, dtype=torch.float32)
labels, network = torch.tensor(digits.target[:1400]), Digits()
optimiser = torch.optim.Adam(network.parameters(), 0.01)
for _ in range(300):
    batch = torch.randint(len(labels), (128,))
    optimiser.zero_grad()
    nn.functional.cross_entropy(network(pictures[batch]), labels[batch]).backward()
    optimiser.step()

given, names = (network.eval(), (pictures[:2],)), {"input_names": ["x"], "output_names": ["y"]}
script, dynamo = HERE / "digits_script.onnx", HERE / "digits_dynamo.onnx"
torch.onnx.export(*given, script, dynamo=False, dynamic_axes={"x": {0: "batch"}}, **names)
torch.onnx.export(*given, dynamo, dynamo=True, dynamic_shapes=[{0: "batch"}], **names)
exported = onnx.load(dynamo, load_external_data=False)
for node in exported.graph.node:
    node.ClearField("metadata_props")  # They are stack traces, with the paths of this computer.
dynamo.write_bytes(exported.SerializeToString())
quantization.quantize_static(
    script, HERE / "digits_qdq.onnx", Calibration(pictures[:200]), per_channel=True
)
