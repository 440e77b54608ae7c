"""The compiled loops behind `model_inputs`. No result depends on the order of the nodes.

Node v's neighbors are `others[starts[v] : starts[v + 1]]`.
"""

import math

import numpy as np
from numba import njit

_compiled = njit(cache=True, nogil=True, error_model="numpy")

STRUCTURE = 7
_BINS = 10
_WHOLE = 8


@_compiled
def row_starts(rows: np.ndarray, nodes: int) -> np.ndarray:
    starts = np.zeros(nodes + 1, np.int64)
    for row in rows:
        starts[row + 1] += 1
    for node in range(nodes):
        starts[node + 1] += starts[node]
    return starts


@_compiled
def encode(
    given: np.ndarray,
    numbers: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    degrees: int,
    x: np.ndarray,
) -> int:
    """Fill the zeros `x` with standardised numbers, one-hot categories and one-hot degrees.

    Returns how many values were in no category.
    """
    unseen = len(x) * len(columns)
    for node in range(len(x)):
        for at in range(len(numbers)):
            x[node, at] = (given[node, int(numbers[at, 0])] - numbers[at, 1]) / numbers[at, 2]
        for at in range(len(columns)):
            for place in range(offsets[at], offsets[at + 1]):
                if values[place] == given[node, columns[at]]:
                    x[node, len(numbers) + place] = 1
                    unseen -= 1
                    break
        if degrees:
            x[node, len(numbers) + len(values) + min(starts[node + 1] - starts[node], degrees - 1)] = 1
    return unseen


@_compiled
def structure(starts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[nodes, 7]: log(1 + degree); its least, greatest, mean and deviation among the neighbors; the share of
    pairs of neighbors that are joined; and log(1 + the triangles at the node)."""
    nodes = len(starts) - 1
    found, triangles = np.zeros((nodes, STRUCTURE), np.float32), _triangles(starts, others)
    for node in range(nodes):
        found[node, 0] = math.log1p(starts[node + 1] - starts[node])
    for node in range(nodes):
        degree = starts[node + 1] - starts[node]
        if not degree:
            continue
        least, most, total, squares = math.inf, 0.0, 0.0, 0.0
        for at in range(starts[node], starts[node + 1]):
            value = float(found[others[at], 0])
            least, most, total = min(least, value), max(most, value), total + value
        for at in range(starts[node], starts[node + 1]):
            squares += (found[others[at], 0] - total / degree) ** 2
        found[node, 1], found[node, 2], found[node, 3] = least, most, total / degree
        found[node, 4] = math.sqrt(squares / degree)
        found[node, 5] = 2 * triangles[node] / max(degree * (degree - 1), 1)
        found[node, 6] = math.log1p(triangles[node])
    return found


@_compiled
def _triangles(starts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each edge points to its end of higher degree, so that a hub costs no more than its edges."""
    nodes = len(starts) - 1
    upward, ends = np.zeros(len(others), np.int64), np.zeros(nodes + 1, np.int64)
    for node in range(nodes):
        end, rank = ends[node], (starts[node + 1] - starts[node]) * nodes + node
        for at in range(starts[node], starts[node + 1]):
            other = others[at]
            if (starts[other + 1] - starts[other]) * nodes + other > rank:
                upward[end] = other
                end += 1
        ends[node + 1] = end
    counts, marks = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
    for node in range(nodes):
        for at in range(ends[node], ends[node + 1]):
            marks[upward[at]] = node + 1
        for at in range(ends[node], ends[node + 1]):
            second = upward[at]
            for further in range(ends[second], ends[second + 1]):
                if marks[upward[further]] == node + 1:
                    counts[node] += 1
                    counts[second] += 1
                    counts[upward[further]] += 1
    return counts


@_compiled
def summary(x: np.ndarray, local: np.ndarray, starts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[1, any]: each feature's sum, mean and greatest value; each structural input's mean, deviation and
    greatest value; nodes by range of degree, and edges by their ends' ranges; sizes and components."""
    nodes, width = x.shape
    found = np.zeros(3 * (width + STRUCTURE) + 2 * _BINS + _BINS * (_BINS + 1) // 2 + _WHOLE, np.float64)
    for column in range(width):
        found[2 * width + column] = x[0, column]
    for node in range(nodes):
        for column in range(width):
            found[column] += x[node, column]
            found[2 * width + column] = max(found[2 * width + column], x[node, column])
    for column in range(width):
        found[width + column] = found[column] / nodes
    at = 3 * width
    for column in range(STRUCTURE):
        for node in range(nodes):
            found[at] += local[node, column] / nodes
            found[at + 2] = max(found[at + 2], local[node, column])
        for node in range(nodes):
            found[at + 1] += (local[node, column] - found[at]) ** 2 / nodes
        found[at + 1] = math.sqrt(found[at + 1])
        at += 3

    ranges = np.zeros(nodes, np.int64)  # Degrees up to 1, 2, 3, 4-7, 8-15, and so on.
    for node in range(nodes):
        degree = starts[node + 1] - starts[node]
        ranges[node] = max(degree - 1, 0) if degree < 4 else min(int(math.log2(degree + 0.5)) + 1, _BINS - 1)
        found[at + ranges[node]] += 1
    for place in range(at, at + _BINS):
        found[place], found[place + _BINS] = math.log1p(found[place]), found[place] / nodes
    at += 2 * _BINS
    for node in range(nodes):
        for edge in range(starts[node], starts[node + 1]):
            low, high = min(ranges[node], ranges[others[edge]]), max(ranges[node], ranges[others[edge]])
            found[at + high * (high + 1) // 2 + low] += 1 / len(others)
    for place in range(at, len(found) - _WHOLE):
        found[place] = math.sqrt(found[place])

    distance, queue = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
    components, largest, edges = 0, 0, len(others) // 2
    for node in range(nodes):
        if not distance[node]:
            components += 1
            largest = max(largest, _search(starts, others, node, nodes, distance, queue))
    at = len(found) - _WHOLE
    found[at], found[at + 1] = math.log(nodes), math.log1p(edges)
    found[at + 2], found[at + 3] = math.log(components), math.log1p(edges - nodes + components)
    found[at + 4], found[at + 5] = largest / nodes, 2 * edges / max(nodes * (nodes - 1), 1)
    found[at + 6], found[at + 7] = math.log1p(2 * edges / nodes), (edges - nodes + components) / max(edges, 1)
    row = np.zeros((1, len(found)), np.float32)
    for place in range(len(found)):
        row[0, place] = found[place]
    return row


@_compiled
def _search(
    starts: np.ndarray, others: np.ndarray, root: int, most: int, distance: np.ndarray, queue: np.ndarray
) -> int:
    """Breadth first, until `most` nodes are reached. `distance` gets 1 + the hops, where it was 0; `queue`
    gets the nodes, nearest first. Returns their number."""
    distance[root], queue[0] = 1, root
    done, reached = 0, 1
    while done < reached < most:
        node = queue[done]
        done += 1
        for at in range(starts[node], starts[node + 1]):
            if not distance[others[at]]:
                distance[others[at]], queue[reached] = distance[node] + 1, others[at]
                reached += 1
    return reached


@_compiled
def diameter(starts: np.ndarray, others: np.ndarray) -> int:
    """The exact one, of the widest component.

    Each search bounds every node's eccentricity, and only nodes that could beat the best so far are searched
    from. That leaves a few on real graphs, and all on a ring.
    """
    nodes, best = len(starts) - 1, 0
    distance, queue = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
    lower, upper = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
    for first in range(nodes):
        root, size, outward = -1 if upper[first] else first, nodes, True
        while root >= 0:
            size = _search(starts, others, root, size, distance, queue)
            reach = int(distance[queue[size - 1]]) - 1
            best, root = max(best, reach), -1
            for at in range(size):
                node = queue[at]
                hops, distance[node] = distance[node] - 1, 0
                lower[node] = max(lower[node], hops, reach - hops)
                upper[node] = min(upper[node], reach + hops) if upper[node] else reach + hops
                if upper[node] > best and (
                    root < 0 or (upper[node] > upper[root] if outward else lower[node] < lower[root])
                ):
                    root = node
            outward = not outward
    return best
