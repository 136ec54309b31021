# Bilinear samples of feature maps: RoI pooling, deformable convolution and deformable attention.
