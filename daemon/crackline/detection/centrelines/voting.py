"""Tensor voting: the ball and stick fields, and the two passes that find ridges among tokens."""

import math
from functools import cache

import numpy as np

from crackline.detection.centrelines.tokens import Tokens
from crackline.detection.imaging.layout import PAD_PX
from crackline.detection.settings import PaperSettings, RefinedSettings
from crackline_kernels.array import Array, DeviceArray
from crackline_kernels.tile_rows import TILE_PX
from crackline_kernels.workspace import Device

DIRECTIONS = 32
REACH_SIGMAS = 1.55  # Votes have fallen to 9% here, and the widest field still fits the pad.
CURVATURE_WEIGHT = 5.0  # In sigma^4. Higher keeps a stick's votes closer to its line.
WEAKEST_VOTE = 0.09
UNIT = 1024  # Fields are integers; this is 1.0.


def _offsets(sigma_px: float) -> tuple[Array, Array]:
    reach = min(round(REACH_SIGMAS * sigma_px), PAD_PX - 1)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    return down, across


def ball_field(sigma_px: float) -> Array:
    """A token with no direction votes for the straight line from itself to the receiver."""
    down, across = _offsets(sigma_px)
    decay = np.exp(-(down**2 + across**2) / sigma_px**2)
    decay[(decay < WEAKEST_VOTE) | (decay == 1)] = 0
    twice = 2 * np.arctan2(down, across)
    planes = UNIT * decay * np.stack([np.cos(twice), np.sin(twice), np.ones_like(twice)])
    spare = -len(down) % (2 * TILE_PX)
    return np.pad(np.rint(planes).astype(np.int16), ((0, 0), (0, 0), (0, spare)))


def stick_fields(sigma_px: float) -> Array:
    """A token with a direction votes for the circular arc that leaves it in that direction.

    The vote decays with the arc's length and curvature. The fields are scaled so that a straight
    line one pixel wide has a saliency of one `UNIT` times its weight.
    """
    down, across = (plane.ravel() for plane in _offsets(sigma_px))
    distance = np.hypot(down, across)
    tangent = np.pi * np.arange(DIRECTIONS)[:, None] / DIRECTIONS
    turn = (np.arctan2(down, across) - tangent + np.pi / 2) % np.pi - np.pi / 2
    turn[:, distance == 0] = 0
    arc = distance / np.sinc(turn / np.pi)
    # Close to the voter, a half-pixel offset would count as a sharp bend and alias the field.
    curvature = 2 * np.sin(turn) / np.maximum(distance, sigma_px / 2)
    decay = np.exp(-((arc / sigma_px) ** 2) - CURVATURE_WEIGHT * (curvature * sigma_px / 2) ** 2)
    decay[(np.abs(turn) > np.pi / 4) | (decay < WEAKEST_VOTE)] = 0
    strength = UNIT * decay / decay[0, down == 0].sum()
    twice = 2 * (tangent + 2 * turn)
    votes = np.broadcast_arrays(down, across, strength * np.cos(twice), strength * np.sin(twice))
    # Keep the entries that vote, in memory order, padded to one length with some that do not.
    order = np.argsort(decay == 0, axis=1, kind="stable")[:, : (decay > 0).sum(axis=1).max()]
    fields = np.take_along_axis(np.stack(votes, axis=2), order[..., None], axis=1)
    return np.asarray(np.rint(fields), np.int32)


@cache
def stick_runs(sigma_px: float) -> Array:
    """Return the stick fields in runs of adjacent pixels, each of which fills a vector."""
    run_px, fields = TILE_PX // 2, []
    for field in stick_fields(sigma_px):
        runs: list[list[int]] = []
        for down, across, *vote in field[field[:, 2:].any(axis=1)].tolist():
            if not runs or down != runs[-1][0] or across >= runs[-1][1] + run_px:
                runs.append([down, across] + [0] * TILE_PX)
            at = 2 + 2 * (across - runs[-1][1])
            runs[-1][at : at + 2] = vote
        fields.append(runs)
    most = max(map(len, fields))
    return np.array(
        [runs + [[0] * (2 + TILE_PX)] * (most - len(runs)) for runs in fields], np.int16
    )


class Voting:
    def __init__(
        self, device: Device, settings: RefinedSettings | PaperSettings, voter_stride: int
    ) -> None:
        """With a `voter_stride` of 3 one token in nine votes, which suits a band of tokens."""
        self._ball = device.upload(ball_field(settings.ball_sigma_mm))
        self._sticks = device.upload(stick_runs(settings.stick_sigma_mm))
        self._stride, self._enabled = voter_stride, settings.voting
        self._least = round(settings.min_saliency * 255 * UNIT / voter_stride**2)

    def marks(self, tokens: Tokens, tiles: DeviceArray, trusted_weight: int) -> DeviceArray:
        """Return each tile's ridge maxima and trusted tokens. This leaves the tokens blank."""
        workspace, weights = tokens.canvas.workspace, tokens.weights
        device, layout, stride = workspace.device, tokens.canvas.layout, self._stride
        votes = workspace.array("votes", (*weights.shape, 2), np.int32)
        marks = device.empty((len(tiles), TILE_PX, TILE_PX), np.uint8)
        device.clear_tiles(tiles, votes)
        if self._enabled:
            # Voters are on rows and columns that are counted from the road's start.
            grid = (-layout.rows.origin_px % stride, -layout.columns.origin_px % stride, stride)
            most = len(tiles) * math.ceil(TILE_PX / stride) ** 2
            sticks = workspace.array("sticks", (most, 3), np.int32, blank=False)
            count = device.zeros((1,), np.int32)
            device.ball_vote(weights, tiles, grid, self._ball, DIRECTIONS, sticks, count)
            device.stick_vote(sticks, count, self._sticks, votes)
        device.take_marks(votes, tiles, tokens.road, self._least, trusted_weight, weights, marks)
        return marks
