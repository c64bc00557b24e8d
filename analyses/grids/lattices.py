"""Modules of any lattice, found from power spectra, and whether they are more than harmonics of one."""

import attrs
import numpy as np
from scipy import fft, ndimage
from scipy.cluster.hierarchy import fcluster, linkage

from ...registry.component import param, register
from ...registry.variables import Results, Variable
from ..base import Run
from .autocorrelation import lagged_sums
from .maps import MapAnalysis

PADDED = 256
LOWEST, HIGHEST = 0.5, 6.0  # Cycles per metre.
CLUSTER_CUT = 0.4  # Cosine distance between spectra.
LIVE_RATE = 0.002
HARMONIC_TOLERANCE = 0.12  # Of a reciprocal cell.
# The whole code repeats if a copy, shifted by up to this share of the map, correlates with it above this.
# The longer the shifts, the closer two unrelated lattices come to coinciding at one of them.
REPEATS = {0.5: 0.9, 0.85: 0.97}
OWN_REPEAT = 0.8  # A cluster is periodic if copies shifted by its own lattice vectors correlate above this.
LEAST_DIP = 0.1  # And by this much more than copies shifted half as far.
LEAST_OVERLAP = 150  # Visited bins behind a correlation.
HEXAGONAL_BELOW = 75  # Degrees: halfway to a square. The modules of Schaeffer et al. (2023) have 69 to 71.


@attrs.frozen(eq=False)
class Module:
    units: np.ndarray
    waves: np.ndarray  # (2, 2): the two strongest wave vectors that are not parallel, in cycles per metre.
    balance: float  # The weaker one's power over the stronger's. Stripes have little.

    @property
    def cell(self) -> np.ndarray:
        """The shortest pair of lattice vectors, as rows (Lagrange's reduction)."""
        short, long = np.linalg.inv(self.waves).T
        while True:
            short, long = sorted([short, long], key=lambda vector: vector @ vector)
            multiple = short @ long / (short @ short)
            if abs(multiple) <= 0.5 + 1e-9:  # Rounding would swap two equally short vectors for ever.
                return np.array([short, long])
            long = long - round(multiple) * short

    @property
    def sides(self) -> np.ndarray:
        return np.linalg.norm(self.cell, axis=1)

    @property
    def angle(self) -> float:
        """60° for a hexagonal lattice, 90° for a square one."""
        return float(np.degrees(np.arccos(abs(self.cell[0] @ self.cell[1]) / self.sides.prod())))

    @property
    def is_hexagonal(self) -> bool:
        return bool(self.angle < HEXAGONAL_BELOW and self.sides[1] < 1.15 * self.sides[0])

    def coarsened(self, times: int) -> list["Module"]:
        """The same units on each part of the lattice whose cell is so many times as large."""
        if times == 1:
            return [self]
        combinations = [  # In Hermite's normal form, which names each part once.
            np.array([[times // height, shift], [0, height]])
            for height in range(1, times + 1)
            if times % height == 0
            for shift in range(height)
        ]
        return [attrs.evolve(self, waves=np.linalg.inv(each @ self.cell).T) for each in combinations]

    def is_harmonic_of(self, other: "Module") -> bool:
        """Whether its waves are whole combinations of the other's, so that it repeats wherever that does."""
        multiples = self.waves @ np.linalg.inv(other.waves)
        return bool(np.abs(multiples - multiples.round()).max() < HARMONIC_TOLERANCE)


def _centred(maps: np.ndarray) -> np.ndarray:
    return np.nan_to_num(maps - np.ma.masked_invalid(maps).mean((1, 2), keepdims=True).filled(0))


def _windowed(maps: np.ndarray) -> np.ndarray:
    return _centred(maps) * np.outer(*map(np.hanning, maps.shape[1:]))


def find_modules(
    maps: np.ndarray, bin_size: float, min_units: int = 5, min_balance: float = 0.25
) -> list[Module]:
    """Groups of units with alike spectra that have two comparable peaks, largest first."""
    is_live = (np.nan_to_num(maps).mean((1, 2)) > LIVE_RATE) & _windowed(maps).any((1, 2))
    live = np.flatnonzero(is_live)
    if len(live) < max(2, min_units):
        return []
    padded = max(PADDED, *maps.shape[1:])
    frequencies = fft.fftshift(fft.fftfreq(padded, bin_size))
    kept = np.flatnonzero(np.abs(frequencies) <= HIGHEST)
    waves = np.stack(np.meshgrid(frequencies[kept], frequencies[kept], indexing="ij"), -1)
    spectra = np.array(
        [
            np.abs(fft.fftshift(fft.fft2(each, (padded, padded)))[np.ix_(kept, kept)]) ** 2
            for each in _windowed(maps[live])
        ]
    )
    spectra *= np.linalg.norm(waves, axis=-1) >= LOWEST
    spectra /= np.linalg.norm(spectra, axis=(1, 2), keepdims=True)
    clusters = fcluster(linkage(spectra.reshape(len(live), -1), "average", "cosine"), CLUSTER_CUT, "distance")
    groups = [clusters == cluster for cluster in np.unique(clusters)]
    modules = [_module(live[own], spectra[own].mean(0), waves) for own in groups if own.sum() >= min_units]
    return sorted(
        (each for each in modules if each and each.balance >= min_balance), key=lambda each: -len(each.units)
    )


def _module(units: np.ndarray, spectrum: np.ndarray, waves: np.ndarray) -> Module | None:
    # The rim of the excluded low frequencies is a cliff, not a peak.
    is_peak = (spectrum == ndimage.maximum_filter(spectrum, 3)) & (ndimage.minimum_filter(spectrum, 3) > 0)
    order = np.argsort(-spectrum[is_peak], kind="stable")
    peaks, powers = waves[is_peak][order], spectrum[is_peak][order]
    for peak, power in zip(peaks[1:], powers[1:], strict=True):
        pair = np.array([peaks[0], peak])
        if abs(np.linalg.det(pair)) > np.sin(np.radians(20)) * np.linalg.norm(pair, axis=1).prod():
            return Module(units, pair, power / powers[0])
    return None


def phases(maps: np.ndarray, bin_size: float, waves: np.ndarray) -> np.ndarray:
    """The argument of each map's Fourier coefficient at each wave vector: (unit, wave)."""
    places = np.moveaxis(np.indices(maps.shape[1:]), 0, -1) * bin_size
    return np.angle(np.tensordot(_windowed(maps), np.exp(-2j * np.pi * places @ waves.T), 2))


def _shift_correlations(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The maps' joint correlation with their shifted copy, or -1 if too few bins overlap; and each shift in bins."""
    centred, visited = _centred(maps), np.isfinite(maps).any(0).astype(float)
    energy = lagged_sums(np.square(centred).sum(0), visited).clip(1e-12)
    correlation = sum(map(lagged_sums, centred)) / np.sqrt(energy * energy[::-1, ::-1])
    shifts = np.moveaxis(np.indices(correlation.shape), 0, -1) - np.array(maps.shape[1:]) + 1
    return np.where(lagged_sums(visited).round() > LEAST_OVERLAP, correlation, -1), shifts


def repetition(maps: np.ndarray, bin_size: float, reach: float = max(REPEATS)) -> tuple[float, float]:
    """The highest side peak of the whole code's autocorrelation, and its distance, within a share of the map.

    Near 1, the code as a whole repeats, so its modules cannot be independent.
    """
    correlation, shifts = _shift_correlations(maps)
    distance = np.linalg.norm(shifts, axis=-1)
    is_peak = (correlation == ndimage.maximum_filter(correlation, 3)) & (correlation > -1)
    is_peak &= (distance > 1) & (distance <= reach * min(maps.shape[1:]))
    if not is_peak.any():
        return 0.0, np.nan
    # A lattice repeats about equally well at many shifts, of which the shortest says most.
    best = correlation[is_peak].max()
    return float(best), float(distance[is_peak & (correlation > best - 0.02)].min() * bin_size)


def own_repeat(maps: np.ndarray, bin_size: float, module: Module) -> float:
    """How well a module's maps match themselves one lattice vector away, to within a bin: the worse of the two.

    It is 0 unless they match less well halfway. A smooth map resembles any near copy of itself, but does not repeat.
    """
    correlation, shifts = _shift_correlations(maps[module.units])

    def at(shift: np.ndarray, within: int) -> float:
        return float(
            correlation[np.abs(shifts - np.round(shift / bin_size)).max(-1) <= within].max(initial=-1)
        )

    return min(at(side, 1) if at(side, 1) > at(side / 2, 0) + LEAST_DIP else 0.0 for side in module.cell)


def repeating(maps: np.ndarray, bin_size: float, cluster: Module, most_fields: int) -> dict[Module, float]:
    """The cluster on the finest lattice at which its maps repeat, with its `own_repeat`; empty if there is none.

    If each cell has several unequal fields, the strongest waves are those of the fields' finer lattice.
    """
    for fields in range(1, most_fields + 1):
        own = {each: own_repeat(maps, bin_size, each) for each in cluster.coarsened(fields)}
        if own[best := max(own, key=own.__getitem__)] > OWN_REPEAT:
            return {best: own[best]}
    return {}


def distinct_periods(modules: list[Module]) -> list[Module]:
    """Those whose mean side differs by over 20% from that of every larger module kept."""
    kept: list[Module] = []
    for module in modules:
        if all(abs(np.log(module.sides.mean() / other.sides.mean())) > np.log(1.2) for other in kept):
            kept.append(module)
    return kept


def independent(modules: list[Module], repeats: bool) -> list[Module]:
    """The distinct periods less harmonics; only the largest module if the whole code repeats."""
    distinct = distinct_periods(modules)
    if repeats:
        return distinct[:1]
    return [each for each in distinct if not any(each.is_harmonic_of(o) for o in distinct if o is not each)]


def separate(modules: list[Module], repeats: bool) -> list[Module]:
    """As `independent`, but lattices of like period count apart if their shapes or bearings differ."""
    kept: list[Module] = []
    for module in modules[:1] if repeats else modules:
        if not any(module.is_harmonic_of(other) or other.is_harmonic_of(module) for other in kept):
            kept.append(module)
    return kept


@register("lattice_modules")
class LatticeModules(MapAnalysis):
    """Cluster units by their power spectra, and measure each cluster's lattice, whatever its shape.

    Clusters are cut at a cosine distance of 0.4. One is a module only if its maps correlate above 0.8 with
    themselves, shifted by each of its two lattice vectors, and by 0.1 more than when shifted half as far.
    Noise, single patches and the smooth maps of an untrained network cluster too, but do not repeat.

    The vectors come from the spectrum's two strongest peaks. They are too short if each cell of the lattice
    holds several unequal fields, so `most_fields` tries coarser lattices too. A lattice is hexagonal if its
    sides are within 15% and its angle is under 75°, which is halfway to a square and admits the modules of
    Schaeffer et al. (2023).

    `lattices` leaves out a harmonic of another module. It counts at most one module if the whole code
    repeats, which means that it correlates with itself above 0.9 at a shift of up to half the box, or above 0.97
    at up to 0.85 of it. Unrelated lattices can nearly coincide, so this errs towards too few. `independent` also
    wants the periods 20% apart, whatever the shapes.
    """

    version = 4
    outputs = {
        "members": Variable("units in the module", "module"),
        "short_side": Variable("shorter lattice vector", "module", "m"),
        "long_side": Variable("longer lattice vector", "module", "m"),
        "angle": Variable("angle of the lattice", "module", "degrees"),
        "own_repeat": Variable("correlation of the module's maps one lattice vector apart", "module"),
        "membership": Variable("module, numbered from the largest", "unit"),
        "phase": Variable("phase along the module's wave", "unit wave", "rad"),
        "periodic_share": Variable("share of units in a module"),
        "main_angle": Variable("angle of the largest module's lattice", units="degrees"),
        "periods": Variable("distinct periods, harmonics included"),
        "lattices": Variable("modules with lattices of their own, whatever their periods"),
        "hexagonal": Variable("hexagonal ones among those"),
        "independent": Variable("independent modules of distinct periods"),
        "independent_hexagonal": Variable("hexagonal ones among those of distinct periods"),
        "repeat": Variable("correlation of the whole code with its best shift"),
        "repeat_distance": Variable("length of that shift", units="m"),
    }

    min_units: int = param(5, "Units that a module has at least.", at_least=2)
    min_r2: float | None = param(0.7, "If the maps' `spatial_r2` is not above this, no module is kept.")
    most_fields: int = param(
        1, "Unequal fields that one cell of a lattice may hold.", at_least=1, at_most=4, absent_at=1
    )

    def measure(self, run: Run[None, None]) -> Results:
        maps, bin_size = self.rate_maps(run)
        is_spatial = self.min_r2 is None or float(run.results[self.maps].get("spatial_r2", 1)) > self.min_r2
        clusters = find_modules(maps, bin_size, self.min_units) if is_spatial else []
        own: dict[Module, float] = {}
        for cluster in clusters:
            own |= repeating(maps, bin_size, cluster, self.most_fields)
        modules = list(own)
        repeat, repeat_distance = repetition(maps, bin_size)
        membership, phase = np.full(len(maps), np.nan), np.full((len(maps), 2), np.nan)
        for number, module in enumerate(modules):
            membership[module.units] = number
            phase[module.units] = phases(maps[module.units], bin_size, module.waves)
        repeats = any(repetition(maps, bin_size, reach)[0] > limit for reach, limit in REPEATS.items())
        lattices, distinct = separate(modules, repeats), independent(modules, repeats)
        return {
            "members": np.array([len(module.units) for module in modules], int),
            "short_side": [module.sides[0] for module in modules],
            "long_side": [module.sides[1] for module in modules],
            "angle": [module.angle for module in modules],
            "own_repeat": [own[module] for module in modules],
            "membership": membership,
            "phase": phase,
            "periodic_share": np.isfinite(membership).mean(),
            "main_angle": modules[0].angle if modules else np.nan,
            "periods": len(distinct_periods(modules)),
            "lattices": len(lattices),
            "hexagonal": sum(module.is_hexagonal for module in lattices),
            "independent": len(distinct),
            "independent_hexagonal": sum(module.is_hexagonal for module in distinct),
            "repeat": repeat,
            "repeat_distance": repeat_distance,
        }
