"""The ops on boxes, in plain NumPy."""

import numpy as np


def random_boxes(*shape, seed=0):
    """Their corners are whole numbers, which every floating dtype holds."""
    rng = np.random.default_rng(seed)
    corner = rng.integers(0, 12, (*shape, 2))
    return np.concatenate([corner, corner + rng.integers(4, 16, (*shape, 2))], -1).astype(float)


def distinct_scores(*shape):
    count = np.prod(shape)
    scale = 2 ** np.ceil(np.log2(count))
    return np.random.default_rng(1).permutation(count).reshape(shape) / scale


def sizes(boxes, offset=0):
    return boxes[..., 2:] - boxes[..., :2] + offset


def around(centres, sizes):
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)


def overlaps(a, b, offset=0):
    a, b = a[..., None, :], b[None]
    shared = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    area = (shared + offset).prod(-1) * (shared >= 0).all(-1)
    return area / (sizes(a, offset).prod(-1) + sizes(b, offset).prod(-1) - area)


def best_first(scores, above=-np.inf, limit=None):
    order = np.argsort(-scores, kind="stable")
    return order[scores[order] > above][:limit]


def suppress(boxes, order, threshold, offset=0, eta=1):
    ratios, kept = overlaps(boxes, boxes, offset), []
    for i in order:
        if not (ratios[i, kept] > threshold).any():
            kept.append(i)
            threshold *= eta if threshold > 0.5 else 1
    return np.array(kept, int)


def detections(boxes, scores, select, keep, by_class):
    """`select(boxes, scores)` gives positions and scores for each class but the first."""
    rows, counts = [], []
    for image, (own, classes) in enumerate(zip(boxes, scores, strict=True)):
        found = [
            (label, score, *own[i], image * len(own) + i)
            for label in range(1, len(classes))
            for i, score in zip(*select(own, classes[label]), strict=True)
        ]
        best = sorted(found, key=lambda row: -row[1])[:keep]
        rows += sorted(best, key=lambda row: row[0]) if by_class else best
        counts.append(len(best))
    rows = np.reshape(rows, (-1, 7))
    return rows[:, :6], rows[:, 6:], np.array(counts)


def multiclass_nms(boxes, scores, above, top, keep, threshold, normalized, eta):
    def select(boxes, scores):
        kept = suppress(boxes, best_first(scores, above, top), threshold, 1 - normalized, eta)
        return kept, scores[kept]

    return detections(boxes, scores, select, keep, True)


def matrix_nms(boxes, scores, above, still_above, top, keep, sigma=None):
    def select(boxes, scores):
        order = best_first(scores, above, top)
        ratios = np.triu(overlaps(boxes[order], boxes[order]), 1)
        worst = ratios.max(0, initial=0)[:, None]
        decay = np.exp((worst**2 - ratios**2) * sigma) if sigma else (1 - ratios) / (1 - worst)
        decayed = scores[order] * decay.min(0, initial=1)
        return order[decayed > still_above], decayed[decayed > still_above]

    rows, index, counts = detections(boxes, scores, select, keep, False)
    return rows, counts, index


def encoded(priors, boxes):
    centres = [(each[..., :2] + each[..., 2:]) / 2 for each in (boxes, priors)]
    moves = (centres[0] - centres[1]) / sizes(priors)
    return np.concatenate([moves, np.log(sizes(boxes) / sizes(priors))], -1)


def decoded(priors, codes, offset=0):
    size = sizes(priors, offset)
    boxes = around(priors[..., :2] + (codes[..., :2] + 0.5) * size, np.exp(codes[..., 2:]) * size)
    return boxes - [0, 0, offset, offset]


def generate_proposals(scores, deltas, images, anchors, variances, top, keep, threshold, least):
    results = []
    for own, codes, size in zip(scores, deltas, images, strict=True):
        own, codes = own.transpose(1, 2, 0).ravel(), codes.transpose(1, 2, 0).reshape(-1, 4)
        boxes = decoded(anchors.reshape(-1, 4), codes * variances.reshape(-1, 4))
        boxes = boxes.clip(0, np.tile(size[::-1], 2))
        order = [i for i in best_first(own, limit=top) if sizes(boxes[i]).min() >= least]
        kept = suppress(boxes, order, threshold)[:keep]
        results.append(np.c_[boxes[kept], own[kept]])
    joined = np.concatenate(results)
    return joined[:, :4], joined[:, 4:], np.array([*map(len, results)])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def yolo_head(x, anchors, stride, scale=1):
    """The entries [N, A, H, W, 5 + classes], and their boxes as fractions of the image."""
    n, channels, height, width = x.shape
    anchors = np.reshape(anchors, (-1, 1, 1, 2))
    entries = np.moveaxis(
        x.reshape(n, len(anchors), channels // len(anchors), height, width), 2, -1
    )
    cells = np.stack(np.meshgrid(range(width), range(height)), -1)
    centres = cells + (sigmoid(entries[..., :2]) - 0.5) * scale + 0.5
    boxes = around(centres, np.exp(entries[..., 2:4]) * anchors / stride)
    return entries, boxes / ([width, height] * 2)


def yolo_box(x, images, anchors, least, stride, clips=True, scale=1, iou_share=None):
    extra = len(anchors) // 2 if iou_share else 0
    entries, boxes = yolo_head(x[:, extra:], anchors, stride, scale)
    confidence = sigmoid(entries[..., 4:5])
    if iou_share:
        confidence = confidence ** (1 - iou_share) * sigmoid(x[:, :extra, ..., None]) ** iou_share
    size = np.tile(images[:, None, None, None, ::-1], 2)
    boxes = boxes * size
    if clips:
        boxes = np.concatenate([boxes.clip(0)[..., :2], np.minimum(boxes, size - 1)[..., 2:]], -1)
    results = boxes, confidence * sigmoid(entries[..., 5:])
    count = np.prod(entries.shape[1:4])
    return [
        (each * (confidence >= least)).reshape(len(x), count, each.shape[-1]) for each in results
    ]


def yolo_loss(x, truths, labels, scores, anchors, mask, ignore, stride, smooths):
    def logistic(logits, wanted):
        return np.logaddexp(0, logits) - logits * wanted

    anchors, cells = np.reshape(anchors, (-1, 2)), x.shape[2]
    entries, predicted = yolo_head(x, anchors[mask], stride)
    anchors = anchors / (stride * cells)
    classes = entries.shape[-1] - 5
    doubt = smooths / max(classes, 40)
    losses = np.zeros(len(x))
    for n, own in enumerate(entries):
        ratios = overlaps(predicted[n], around(truths[n, :, :2], truths[n, :, 2:]))
        confidence = logistic(own[..., 4], 0) * (ratios.max(-1) <= ignore)
        for box, label, score in zip(truths[n], labels[n], scores[n], strict=True):
            best = overlaps(around(0, box[2:]), around(0, anchors)).argmax()
            if not box[2:].all() or best not in mask:
                continue
            at = mask.index(best), *(box[1::-1] * cells).astype(int)
            confidence[at] = logistic(own[at][4], 1) * score
            of_box = logistic(own[at][:2], box[:2] * cells % 1).sum()
            of_box += abs(own[at][2:4] - np.log(box[2:] / anchors[best])).sum()
            wanted = np.where(np.arange(classes) == label, 1 - doubt, doubt)
            losses[n] += score * (
                (2 - box[2:].prod()) * of_box + logistic(own[at][5:], wanted).sum()
            )
        losses[n] += confidence.sum()
    return losses
