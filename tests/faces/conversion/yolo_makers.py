"""Run as a program, since ultralytics patches the process that imports it.

Saves random models as ultralytics does, with its own export and its own detections.
"""

import numpy as np
import torch
from PIL import Image
from ultralytics import YOLO
from ultralytics.nn.tasks import PoseModel

SIZE = 160


def save_model(name, architecture, keypoints, picture):
    torch.manual_seed(0)
    network = PoseModel(architecture, nc=1, data_kpt_shape=keypoints, verbose=False)
    batch = torch.from_numpy(picture).permute(2, 0, 1)[None] / 255
    # Untrained, the signal dies out and nothing is found: fit the norms, and raise the scores.
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.data.fill_(0.5)
    for branch in network.model[-1].cv3:
        branch[-1].weight.data *= 5
        branch[-1].bias.data.fill_(-0.5)
    with torch.no_grad():
        network.train()(batch)
    arguments = {"imgsz": SIZE, "task": "pose"}
    torch.save({"model": network.half(), "train_args": arguments, "license": "AGPL-3.0"}, name)


def save_detections(name):
    result = YOLO(f"{name}.pt").predict("picture.png", conf=0.5, iou=0.45, device="cpu")[0]
    boxes, points = result.boxes, result.keypoints.data[..., :2]
    np.savez(name, scores=boxes.conf.numpy(), boxes=boxes.xyxy.numpy(), points=points.numpy())


if __name__ == "__main__":
    picture = np.random.default_rng(0).integers(0, 256, (SIZE, SIZE, 3), dtype=np.uint8)
    Image.fromarray(picture).save("picture.png")
    save_model("face.pt", "yolov8n-pose.yaml", (5, 3), picture)
    save_model("flat.pt", "yolo11n-pose.yaml", (5, 2), picture)
    save_model("body.pt", "yolov8n-pose.yaml", (17, 3), picture)
    save_detections("face")
    save_detections("flat")
    YOLO("face.pt").export(format="onnx", simplify=False, device="cpu")
