"""Barndorff-Nielsen's r* = r + log(u/r)/r, with the u of Skovgaard (1996).

The signed root r of a likelihood ratio is Gaussian but for terms of order 1/√n, which r* removes.
Its u needs only covariances under the estimate: S, of the scores there with those at the held
maximum, and q, of the former with the log-likelihood ratio.
"""

import numpy as np

from momentry.estimate.inference.held import DIFFERENCE, VAGUEST, Contact, Cutoff, Surface
from momentry.numeric.ndarrays import Array


class Covariances:
    """Sums over the records that the estimate leads one to expect, which give u."""

    def __init__(self, surface: Surface) -> None:
        top, self._expected = surface.exact(surface.z[None]), surface.expected()
        shares = self._expected.shares
        self._logarithmic = ~surface.linear
        self._steps = DIFFERENCE * np.minimum(np.abs(top.hessian[0].diagonal()) ** -0.5, 1)
        (self._logs,), (scores,) = self._logs_and_scores(surface.z[None])
        self._weighted = (scores - (scores @ shares)[:, None]) * shares
        expected_information = self._weighted @ scores.T
        self._factor = np.sqrt(np.linalg.det(-top.hessian[0] * self._in_steps))
        self._factor /= np.linalg.det(expected_information)

    @property
    def _in_steps(self) -> Array:
        """Derivatives are taken per standard error, which keeps determinants in range."""
        return np.asarray(np.outer(self._steps, self._steps) / DIFFERENCE**2)

    def _logs_and_scores(self, z: Array) -> tuple[Array, Array]:
        """Of shapes (lanes, records) and (lanes, coordinates, records)."""
        if self._expected.with_scores:
            logs, scores = self._expected.with_scores(z)
            return logs, scores * (self._steps / DIFFERENCE)[:, None]
        size = z.shape[1]
        moves = np.vstack([np.zeros(size), np.diag(self._steps), -np.diag(self._steps)])
        logs = self._expected.logs((z[:, None] + moves).reshape(-1, size))
        logs = logs.reshape(len(z), len(moves), -1)
        return logs[:, 0], (logs[:, 1 : 1 + size] - logs[:, 1 + size :]) / (2 * DIFFERENCE)

    def u(self, contact: Contact) -> Array:
        """For each lane; nan where the other parameters have no regular maximum."""
        normals, size = contact.normals, contact.z.shape[1]
        pulls = np.vecdot(contact.here.gradient, normals) / np.vecdot(normals, normals)
        # The Lagrangian's curvature is that of the likelihood along the surface that is held.
        curvature = (pulls[:, None, None] * contact.bends - contact.here.hessian) * self._in_steps
        normals = normals * self._steps
        normals *= np.sign(pulls)[:, None] / np.linalg.norm(normals, axis=1, keepdims=True)
        across = normals[:, :, None] * normals[:, None]
        along = np.eye(size) - across
        nuisance = along @ curvature @ along + across
        logs, scores = self._logs_and_scores(contact.z)
        s, q = self._weighted @ scores.mT, (self._logs - logs) @ self._weighted.T
        # By Cramer's rule this is det S · (S⁻¹q)·normal, with no inverse of S.
        bordered = np.block([[s, q[:, :, None]], [normals[:, None], np.zeros((len(s), 1, 1))]])
        values, axes = np.linalg.eigh(np.nan_to_num(nuisance))
        moves = np.abs(along @ axes) * (self._logarithmic * self._steps / DIFFERENCE)[:, None]
        regular = (values > (moves.max(axis=1) / VAGUEST) ** 2).all(axis=1)
        u = -np.linalg.det(bordered) * self._factor / np.sqrt(values.prod(axis=1))
        return np.where(regular, u, np.nan)


class AdjustedRoot(Cutoff):
    """Each end lies where r* reaches the Gaussian quantile that r would have had to reach."""

    def __init__(self, covariances: Covariances, falls: Array) -> None:
        super().__init__(falls.copy(), accuracy=3e-3)
        self._covariances, self._roots = covariances, np.sqrt(2 * falls)
        #: For each end, r* − r where it was last taken; nan if it does not exist there.
        self.shifts = np.zeros(len(falls))

    is_fixed = False

    def update(self, ends: Array, contact: Contact) -> None:
        r, root = np.sqrt(2 * contact.drops), self._roots[ends]
        # Beside the estimate the quotient is 0/0, and far beyond the end it is of no use.
        known = (r > root / 10) & (r < 2 * root + 2)
        shifts = np.log(self._covariances.u(contact) / r) / r
        self.shifts[ends[known]] = shifts[known]
        roots = root - np.nan_to_num(self.shifts[ends], posinf=0, neginf=0)
        self.falls[ends] = roots.clip(root / 5, root + 2) ** 2 / 2
