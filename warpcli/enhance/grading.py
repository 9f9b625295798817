"""Fits a look that depends on colour alone, and so can be given to other pictures.

One picture holds few of all the colours, so the rest must be inferred. Most grades are made of curves and of mixes
of the channels, and those are fitted first, since they carry on sensibly into what was never seen. A lattice then
takes up what is left, such as a change to one hue, and fades away from the colours that showed it.
"""

import numpy as np
import scipy.linalg
import scipy.sparse as sparse
from scipy.ndimage import map_coordinates
from scipy.sparse.linalg import cg

from warpcli.enhance.fitting import roughness
from warpcli.ops.bilateral import LUMA

CUBE_SIZE = 33

_KNOTS = 33
_MIX_STEPS = 6  # of finding the mix of the channels that each output follows
_ROUNDS = 3  # of finding the samples that were clipped or retouched
# What roughness costs, beside the mean squared error: in an output's main curve, in its others, and in any slope.
_BENDING, _SIDE_BENDING, _TILTING = 3e-5, 0.1, 1e-7
_LATTICE, _LATTICE_BENDING, _LATTICE_FADING = 17, 3e-5, 2e-7
_CLIPPED = 0.5 / 255
_ROUNDING = 2 / 255  # an error far past this is a retouched spot, not the grade
_GRID_BINS, _GRID_BENDING = 16, 1e-6
_USUAL_CHROMA = 0.08


def fit_cube(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Each is N,3 in 0..1. Gives B,G,R,3."""
    nodes = np.indices((CUBE_SIZE,) * 3).reshape(3, -1)[::-1].T / (CUBE_SIZE - 1)
    before, after = before.astype(np.float64), after.astype(np.float64)
    mixes = np.array([_main_mix(before[::4], after[::4, c], c) for c in range(3)])
    axes = np.vstack([mixes, np.eye(3), LUMA])
    seen, unseen = (
        sparse.hstack([_along(colours, axis) for axis in axes], format="csr") for colours in (before, nodes)
    )
    near, far = _corners(before), _corners(nodes)
    tilting = np.kron(np.eye(len(axes)), _TILTING * roughness(_KNOTS, 1) + 1e-12 * np.eye(_KNOTS))
    channels = []
    for c, wanted in enumerate(after.T):
        bending = np.diag(np.where(np.arange(len(axes)) == c, _BENDING, _SIDE_BENDING))
        curves, weights = _fit_clipped(
            seen, before[:, c], wanted, np.kron(bending, roughness(_KNOTS, 2)) + tilting, _ROUNDING
        )
        left = wanted - before[:, c] - seen @ curves
        channels.append(nodes[:, c] + unseen @ curves + far @ _fit_lattice(near, left, weights))
    return np.stack(channels, -1).clip(0, 1).reshape(*[CUBE_SIZE] * 3, 3)


def fit_grid(before: np.ndarray, cube: np.ndarray) -> np.ndarray:
    """The grid of one cell, 12,D,1,1, that comes nearest to a cube: on these colours, and on others like them."""
    some = before[:: 1 + len(before) // 8192].astype(np.float64)
    random = np.random.default_rng(0)
    usual = (random.uniform(0, 1, (4096, 1)) + random.normal(0, _USUAL_CHROMA, (4096, 3))).clip(0, 1)
    colours = np.vstack([some, usual])
    places = colours.T[::-1] * (len(cube) - 1)
    wanted = np.column_stack([map_coordinates(cube[..., c], places, order=1) for c in range(3)])
    bins = _between_knots((colours @ LUMA * _GRID_BINS - 0.5).clip(0, _GRID_BINS - 1), _GRID_BINS).toarray()
    terms = (np.column_stack([colours, np.ones(len(colours))])[:, :, None] * bins[:, None]).reshape(len(colours), -1)
    penalty = np.kron(np.eye(4), _GRID_BENDING * roughness(_GRID_BINS, 2) + 1e-10 * np.eye(_GRID_BINS))
    rows = [_fit_clipped(sparse.csr_array(terms), np.zeros(len(colours)), own, penalty, np.inf)[0] for own in wanted.T]
    return np.reshape(rows, (12, _GRID_BINS, 1, 1)).astype(np.float32)


def _main_mix(before: np.ndarray, wanted: np.ndarray, channel: int) -> np.ndarray:
    """The weights, summing to 1, of the mix of the channels of which `wanted` is most nearly a curve."""
    mix, inside = np.eye(3)[channel], (wanted > _CLIPPED) & (wanted < 1 - _CLIPPED)
    if inside.sum() < _KNOTS:
        return mix
    before, wanted = before[inside], wanted[inside]
    chroma = before - before.mean(1, keepdims=True)
    penalty = scipy.linalg.block_diag(_BENDING * roughness(_KNOTS, 2), 1e-6 * np.eye(3)) + 1e-10 * np.eye(_KNOTS + 3)
    slopes = np.full(len(before), np.sign(np.cov(before.sum(1), wanted)[0, 1]))
    for _ in range(_MIX_STEPS):  # Gauss-Newton
        terms = np.column_stack([_along(before, mix).toarray(), slopes[:, None] * chroma])
        solution = np.linalg.solve(terms.T @ terms / len(terms) + penalty, terms.T @ wanted / len(terms))
        slopes = terms[:, :_KNOTS] @ np.gradient(solution[:_KNOTS]) * (_KNOTS - 1) / np.abs(mix).sum()
        mix = mix + solution[_KNOTS:] / max(1, 2 * np.abs(solution[_KNOTS:]).max())
    return mix


def _fit_clipped(
    terms: sparse.csr_array, start: np.ndarray, wanted: np.ndarray, penalty: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Makes `start + terms @ solution` into `wanted`, once that is clipped. Also gives each sample's weight."""
    is_black, is_white = wanted < _CLIPPED, wanted > 1 - _CLIPPED
    weights = np.where(is_black | is_white, 1e-3, 1.0)
    for _ in range(_ROUNDS):
        weighted = terms.T @ sparse.diags_array(weights / len(weights))
        solution = np.linalg.solve((weighted @ terms).toarray() + penalty, weighted @ (wanted - start))
        errors = start + terms @ solution - wanted
        is_beyond = (is_black & (errors < 0)) | (is_white & (errors > 0))
        weights = np.where(is_beyond, 1e-3, 1 / np.maximum(1, np.abs(errors) / tolerance))
    return solution, weights


def _fit_lattice(corners: sparse.csr_array, wanted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    along = sparse.csr_array(_LATTICE_BENDING * roughness(_LATTICE, 2) + _LATTICE_FADING * np.eye(_LATTICE))
    weighted = corners.T @ sparse.diags_array(weights / len(weights))
    normal = (weighted @ corners + sparse.kronsum(sparse.kronsum(along, along), along)).tocsr()
    return cg(normal, weighted @ wanted, rtol=1e-5, maxiter=1000, M=sparse.diags_array(1 / normal.diagonal()))[0]


def _between_knots(places: np.ndarray, size: int) -> sparse.csr_array:
    """The matrix that interpolates `size` knots at these places."""
    lower = np.minimum(places.astype(np.int32), size - 2)[:, None]
    weights, columns = np.abs(places[:, None] - lower - (1, 0)), lower + np.arange(2, dtype=np.int32)
    return sparse.csr_array((weights.ravel(), columns.ravel(), 2 * np.arange(len(places) + 1)), (len(places), size))


def _along(colours: np.ndarray, mix: np.ndarray) -> sparse.csr_array:
    """The same for a curve of a mix of the channels, whose knots span all that the mix can be."""
    return _between_knots((colours @ mix - mix.clip(max=0).sum()) / np.abs(mix).sum() * (_KNOTS - 1), _KNOTS)


def _corners(colours: np.ndarray) -> sparse.csr_array:
    """The same for the lattice."""
    red, green, blue = (_between_knots(channel * (_LATTICE - 1), _LATTICE) for channel in colours.T)
    weights = np.einsum("nr,ng,nb->nrgb", *(one.data.reshape(-1, 2) for one in (red, green, blue)))
    r, g, b = (one.indices.reshape(-1, 2) for one in (red, green, blue))
    columns = (r[:, :, None, None] * _LATTICE + g[:, None, :, None]) * _LATTICE + b[:, None, None, :]
    return sparse.csr_array((weights.ravel(), columns.ravel(), 4 * red.indptr), (len(colours), _LATTICE**3))
