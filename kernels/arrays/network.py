"""The forward pass of a small convolutional network. Images are (batch, height, width, channels)."""

import numpy as np


def convolve(images: np.ndarray, filters: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """`filters` is (side, side, channels in, channels out). There is no padding."""
    side = filters.shape[0]
    height, width = images.shape[1] - side + 1, images.shape[2] - side + 1
    out = np.zeros((images.shape[0], height, width, filters.shape[3]), images.dtype)
    for i in range(side):
        for j in range(side):
            out += images[:, i : i + height, j : j + width, :] @ filters[i, j]
    return out + bias


def relu(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0)


def max_pool(images: np.ndarray) -> np.ndarray:
    count, height, width, channels = images.shape
    return images.reshape(count, height // 2, 2, width // 2, 2, channels).max(axis=(2, 4))


def softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def conv_net(
    images: np.ndarray,
    filters1: np.ndarray,
    bias1: np.ndarray,
    filters2: np.ndarray,
    bias2: np.ndarray,
    weights: np.ndarray,
    bias3: np.ndarray,
) -> np.ndarray:
    """The probability of each class, for each image."""
    hidden = max_pool(relu(convolve(images, filters1, bias1)))
    hidden = max_pool(relu(convolve(hidden, filters2, bias2)))
    features = hidden.reshape(len(images), -1)
    return softmax(features @ weights + bias3)
