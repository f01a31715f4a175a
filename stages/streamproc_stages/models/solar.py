"""SOLAR as published (Ng, Balntas, Tian and Mikolajczyk, ECCV 2020), on torchvision's ResNet-101.

Modules are named as in the authors' checkpoint, so that it loads as it is.
"""

import math
from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models import resnet101

from streamproc_stages.models.second_order import GeM, SecondOrderAttention

SCALES = (1, math.sqrt(2), math.sqrt(0.5))
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Solar(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        resnet = resnet101()
        self.features = nn.Sequential(
            OrderedDict(
                conv1=nn.Sequential(resnet.conv1, resnet.bn1),
                conv2_x=nn.Sequential(resnet.relu, resnet.maxpool, resnet.layer1),
                conv3_x=resnet.layer2,
                conv4_x=resnet.layer3,
                soa4=SecondOrderAttention(1024, 256),
                conv5_x=resnet.layer4,
                soa5=SecondOrderAttention(2048, 1024),
            )
        )
        self.pool = GeM()
        self.whiten = nn.Linear(2048, 2048)

    def forward(self, pictures: Tensor, scales: tuple[float, ...] = SCALES) -> Tensor:
        """Take uint8 RGB (N, H, W, 3); return unit vectors (N, 2048), averaged over `scales`."""
        mean, spread = (torch.tensor(v, device=pictures.device) * 255 for v in (_MEAN, _STD))
        x = ((pictures - mean) / spread).permute(0, 3, 1, 2)
        dtype, vectors = next(self.features.parameters()).dtype, []
        for scale in scales:
            scaled = x if scale == 1 else F.interpolate(x, scale_factor=scale, mode="bilinear")
            pooled = F.normalize(self.pool(self.features(scaled.to(dtype))))
            vectors.append(F.normalize(self.whiten(pooled)))
        return F.normalize(torch.stack(vectors).mean(0))
