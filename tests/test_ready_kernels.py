"""Each ready kernel against NumPy or SciPy, in its CPU code and in its GPU code."""

import numpy as np
import pytest
from scipy import signal, sparse, special

import splitcl
from splitcl import kernels
from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.execution.job import Call, prepare
from splitcl.execution.recipe import Recipe
from splitcl.planning.plan import Merge
from tests.expressions.support import COPIES, assert_same, launches, traffic, variant
from tests.support import PAIR

__all__ = ["launches", "variant"]

both_codes = pytest.mark.usefixtures("variant")
both_reals = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def uniform(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).random(shape).astype(dtype)


def whole(*shape, dtype=np.float32, seed=0):
    """Small integers, whose sums and products are exact in any order."""
    return np.floor(uniform(*shape, dtype=dtype, seed=seed) * 9) - 4


def assert_close(actual, expected, dtype, scale):
    assert (actual.shape, actual.dtype) == (expected.shape, dtype)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=16 * np.finfo(dtype).eps * scale)


@both_reals
def test_saxpy_updates_y_in_place(dtype):
    for n in (0, 1, 10_007):
        x, y = whole(n, dtype=dtype), whole(n, dtype=dtype, seed=1)
        expected = 3 * x + y
        assert kernels.saxpy(3, x, y) is y
        assert_same(y, expected)


def prices(spot, strike, years, rate, volatility):
    spot, strike, years = (array.astype(np.float64) for array in (spot, strike, years))
    spread, discounted = volatility * np.sqrt(years), strike * np.exp(-rate * years)
    d1 = np.log(spot / discounted) / spread + spread / 2
    call = spot * special.ndtr(d1) - discounted * special.ndtr(d1 - spread)
    return call, call - spot + discounted


@both_codes
@both_reals
def test_black_scholes_matches_the_formula(dtype):
    for shape in [(0,), (1,), (17,), (3, 4099)]:
        arrays = [uniform(*shape, dtype=dtype, seed=n) * top + 0.1 for n, top in enumerate((100, 100, 5))]
        results = kernels.black_scholes(*arrays, 0.02, 0.3)
        for actual, expected in zip(results, prices(*arrays, 0.02, 0.3), strict=True):
            assert_close(actual, expected, dtype, scale=100)


def test_an_unusual_option_does_not_spoil_its_neighbours():
    arrays = [uniform(1000, seed=n) + 0.5 for n in range(3)]
    expected = prices(*arrays, 0.02, 0.3)[0]
    for n, array in enumerate(arrays):
        array[10 * n :: 70] = np.resize([np.nan, np.inf, 0, -1, 1e-40], array[10 * n :: 70].size)
    usual = np.arange(1000) % 10 != 0
    assert_close(kernels.black_scholes(*arrays, 0.02, 0.3)[0][usual], expected[usual], np.float32, scale=2)


def test_an_option_at_expiry_is_worth_its_payoff():
    call, put = kernels.black_scholes([8.0, 10.0, 13.0], [10.0] * 3, [0.0] * 3, 0.02, 0.3)
    assert (call.tolist(), put.tolist()) == ([0, 0, 3], [2, 0, 0])


@both_codes
@pytest.mark.parametrize(
    ("boundary", "dtype"), [("fill", "f4"), ("fill", "f8"), ("wrap", "f4"), ("symm", "f4")]
)
def test_convolve2d_matches_scipy_in_every_mode(boundary, dtype):
    shapes = [
        ((1, 1), (1, 1)),
        ((45, 151), (11, 11)),
        ((33, 40), (4, 6)),
        ((3, 4), (9, 7)),
        ((70, 1), (20, 1)),
    ]
    for image_shape, weights_shape in shapes:
        image, weights = whole(*image_shape, dtype=dtype), whole(*weights_shape, dtype=dtype)
        for mode in ("full", "same", "valid"):
            expected = signal.convolve2d(image, weights, mode, boundary, 2)
            assert_same(kernels.convolve2d(image, weights, mode, boundary, 2), expected, label=mode)


def relaxed(grid):
    out = grid.copy()
    out[1:-1, 1:-1] = (grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]) / 4
    return out


@both_codes
@both_reals
def test_jacobi_step_averages_the_inside_and_keeps_the_border(dtype):
    for shape in [(0, 4), (1, 1), (2, 9), (5000, 1), (3000, 3), (3, 5000), (64, 128), (131, 257), (4, 4096)]:
        grid = uniform(*shape, dtype=dtype)
        assert_same(kernels.jacobi_step(grid), relaxed(grid))


def escape_counts(width, height, extent, limit, dtype):
    left, right, bottom, top = extent
    cr = dtype(left) + np.arange(width, dtype=dtype) * dtype((right - left) / width)
    ci = dtype(bottom) + np.arange(height, dtype=dtype)[:, None] * dtype((top - bottom) / height)
    zr = zi = np.zeros((height, width), dtype)
    inside, counts = np.ones(zr.shape, bool), np.zeros(zr.shape, np.int32)
    with np.errstate(all="ignore"):
        for _ in range(limit):
            inside &= zr * zr + zi * zi <= 4
            counts += inside
            zr, zi = zr * zr - zi * zi + cr, 2 * zr * zi + ci
    return counts


@both_codes
@both_reals
def test_mandelbrot_counts_exactly_as_numpy_does(dtype):
    extent = (-2.1, 0.7, -1.2, 1.3)
    for width, height, limit in [(1, 1, 5), (5, 3, 0), (131, 67, 101), (64, 9, 16)]:
        counts = kernels.mandelbrot(width, height, extent=extent, max_iterations=limit, dtype=dtype)
        assert_same(counts, escape_counts(width, height, extent, limit, dtype))


def assert_histogram(values, *args, **options):
    results = kernels.histogram(values, *args, **options)
    for actual, expected in zip(results, np.histogram(values, *args), strict=True):
        assert_same(actual, expected)


@both_codes
@pytest.mark.parametrize(("dtype", "bins"), [("f4", 1), ("f4", 257), ("f8", 7000), ("f4", 20_000)])
def test_histogram_matches_numpy_on_and_beside_every_edge(dtype, bins):
    edges = np.histogram_bin_edges(np.empty(0, dtype), bins, (-0.3, 0.9))
    beside = [np.nextafter(edges, direction) for direction in (-np.inf, np.inf)]
    special_values = np.array([np.nan, np.inf, -np.inf, 1e30], dtype)
    values = np.concatenate([special_values, edges, *beside, uniform(70_001, dtype=dtype) * 2 - 1, edges])
    assert_histogram(values, bins, (-0.3, 0.9))


@both_codes
def test_histogram_takes_integers_and_uneven_edges():
    values = (uniform(300, 301) * 256).astype(np.uint8)
    assert_histogram(values, 256, (0, 256))
    assert_histogram(values, [-np.inf, 3, 3, 10.5, 200, 254])
    assert_histogram(values, [0, 1, 255, 255])


def test_histogram_finds_the_range_itself():
    for values in (uniform(40_000) * 7, np.full(3, 2, np.float32), uniform(0)):
        assert_histogram(values)


def ragged(rows, columns, mean, dtype=np.float32):
    rng = np.random.default_rng(rows)
    lengths = rng.integers(0, 2 * mean + 1, rows) * (rng.random(rows) < 0.8)
    indices, indptr = rng.integers(0, columns, lengths.sum()), np.append(0, lengths.cumsum())
    parts = whole(indices.size, dtype=dtype), indices.astype(np.int32), indptr.astype(np.int32)
    return sparse.csr_array(parts, shape=(rows, columns))


@both_codes
def test_spmv_matches_scipy_for_empty_short_and_long_rows():
    for rows, columns, mean in [(0, 3, 1), (5, 3, 0), (1001, 77, 5), (131, 4000, 50), (7, 900, 700)]:
        matrix, x = ragged(rows, columns, mean), whole(columns)
        assert_same(kernels.spmv(matrix, x), matrix @ x)
    parts = (matrix.data, matrix.indices.astype(np.int64), matrix.indptr)
    assert_same(kernels.spmv(parts, x.astype(np.float64)), matrix @ x.astype(np.float64))


@both_codes
def test_spmv_reports_a_malformed_matrix():
    for part, position, value in [(1, 9, 77), (1, 9, -1), (2, 5, 10**6), (2, 5, -4), (2, -1, 10**6)]:
        matrix = ragged(1001, 77, 5)
        parts = (matrix.data, matrix.indices, matrix.indptr)
        parts[part][position] = value
        with pytest.raises(ArgumentValueError, match="indptr"):
            kernels.spmv(parts, whole(77))


@both_codes
@both_reals
def test_matmul_matches_numpy_at_sizes_that_fill_no_tile(dtype):
    for m, k, n in [(1, 1, 1), (0, 3, 2), (3, 0, 2), (129, 7, 33), (17, 300, 131), (128, 128, 128)]:
        a, b = whole(m, k, dtype=dtype), whole(k, n, dtype=dtype, seed=1)
        assert_same(kernels.matmul(a, b), a @ b)


def pulls(positions, masses, softening):
    offsets = positions.astype(np.float64) - positions[:, None]
    squared = (offsets**2).sum(axis=2) + softening**2
    return offsets * (masses * np.where(squared > 0, squared, np.inf) ** -1.5)[..., None]


@both_codes
@both_reals
def test_nbody_matches_the_direct_sum(dtype):
    for n, softening in [(0, 0.1), (1, 0.0), (17, 0.0), (301, 0.05)]:
        positions, masses = uniform(n, 3, dtype=dtype), uniform(n, dtype=dtype)
        terms = pulls(positions, masses, softening)
        scale = np.abs(terms).sum(axis=1).max(initial=0)
        assert_close(kernels.nbody(positions, masses, softening), terms.sum(axis=1), dtype, scale)


def test_out_may_be_an_input_that_other_work_items_read():
    grid = whole(200, 200)
    for function, expected in [
        (lambda a: kernels.jacobi_step(a, out=a), relaxed(grid)),
        (lambda a: kernels.matmul(a, a, out=a), grid @ grid),
        (
            lambda a: kernels.convolve2d(a, grid[:3, :3], "same", out=a),
            signal.convolve2d(grid, grid[:3, :3], "same"),
        ),
    ]:
        assert_same(function(grid.copy()), expected)
        assert_same(function(splitcl.asarray(grid.copy())), expected)


def test_arrays_stay_arrays_through_many_steps():
    expected = uniform(100, 90)
    grid = splitcl.asarray(expected)
    spare = kernels.jacobi_step(grid)
    assert isinstance(spare, splitcl.Array)
    for _ in range(5):
        grid, spare = kernels.jacobi_step(grid, out=spare), grid
        expected = relaxed(expected)
    assert_same(grid, expected)


V, M = uniform(3), uniform(3, 3)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: kernels.saxpy(1, V, uniform(4)), ArgumentValueError, r"y has shape \(4,\)"),
        (lambda: kernels.saxpy(1, V.astype("f8"), V), ArgumentTypeError, "y is float32"),
        (lambda: kernels.saxpy(1, V, [1.0, 2.0, 3.0]), ArgumentTypeError, "y is a list"),
        (lambda: kernels.saxpy("1", V, V), ArgumentTypeError, "a is a str"),
        (lambda: kernels.matmul(M, uniform(4, 2)), ArgumentValueError, r"b has shape \(4, 2\)"),
        (lambda: kernels.matmul(V, M), ArgumentValueError, "must be 2-D"),
        (lambda: kernels.jacobi_step(M.astype(int)), ArgumentTypeError, "float32 or float64"),
        (lambda: kernels.jacobi_step(M, out=V), ArgumentValueError, "out has shape"),
        (lambda: kernels.convolve2d(M, M, "middle"), ArgumentValueError, "mode is 'middle'"),
        (lambda: kernels.convolve2d(M, uniform(1, 5), "valid"), ArgumentValueError, "at least as large"),
        (lambda: kernels.black_scholes(V, V, M, 0, 1), ArgumentValueError, "years has shape"),
        (lambda: kernels.black_scholes(V, V, V, 0, -1), ArgumentValueError, "volatility"),
        (lambda: kernels.mandelbrot(-1, 3), ArgumentValueError, "width is -1"),
        (lambda: kernels.mandelbrot(3, 3, dtype=int), ArgumentTypeError, "float32 or float64"),
        (lambda: kernels.histogram(V, 0), ArgumentValueError, "bins is 0"),
        (lambda: kernels.histogram(V, [2, 1]), ArgumentValueError, "increase monotonically"),
        (lambda: kernels.histogram(V * np.nan), ArgumentValueError, "not finite"),
        (lambda: kernels.spmv(sparse.csc_array(M), V), ArgumentTypeError, "CSR"),
        (lambda: kernels.spmv(sparse.csr_array(M), V[:2]), ArgumentValueError, "x has shape"),
        (lambda: kernels.nbody(M, V[:2]), ArgumentValueError, "positions has shape"),
    ],
)
def test_a_bad_argument_gets_an_error_that_names_it(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_split_saxpy_and_black_scholes_move_each_element_once(launches):
    x, y, z = (uniform(100_003, seed=seed) + 1 for seed in range(3))
    call, _ = kernels.black_scholes(x, y, z, 0.02, 0.3, **COPIES)
    assert_close(call, prices(x, y, z, 0.02, 0.3)[0], np.float32, scale=2)
    assert traffic(launches) == (3 * x.nbytes, 2 * x.nbytes)
    expected = 2 * x + y
    assert_same(kernels.saxpy(2, x, y, **COPIES), expected)
    assert traffic(launches) == (2 * x.nbytes, x.nbytes)


def test_a_split_convolution_moves_rows_and_their_halo(launches):
    image, weights = whole(403, 301), whole(11, 11)
    assert_same(
        kernels.convolve2d(image, weights, "same", **COPIES), signal.convolve2d(image, weights, "same")
    )
    needed = image.nbytes + 10 * image[0].nbytes + 2 * weights.nbytes
    assert traffic(launches) == (pytest.approx(needed, abs=2 * image[0].nbytes), image.nbytes)


def test_a_split_jacobi_step_moves_rows_and_their_halo(launches):
    grid = uniform(403, 301)
    assert_same(kernels.jacobi_step(grid, **COPIES), relaxed(grid))
    assert traffic(launches) == (pytest.approx(grid.nbytes + 2 * grid[0].nbytes, abs=256), grid.nbytes)


def test_a_split_convolution_sends_each_chunk_its_rows_as_one_range(launches):
    image = whole(2000, 300)
    kernels.convolve2d(image, whole(11, 11), "same", **COPIES)
    [(kernel, _)] = launches
    assert image.nbytes < traffic(launches)[0] < 1.1 * image.nbytes
    args = (*image.shape, image, 11, 11, whole(11, 11), -5, -5, 0, *image.shape, image.copy())
    plan = kernel.plan(*args, global_size=(384, 250), local_size=(128, 1))
    assert [box.steps for box in plan.touches(100, 200)[0].send.boxes] == [()]


def test_a_split_mandelbrot_uploads_nothing(launches):
    counts = kernels.mandelbrot(301, 200, max_iterations=30, **COPIES)
    assert_same(counts, escape_counts(301, 200, (-2, 1, -1.5, 1.5), 30, np.float32))
    assert traffic(launches) == (0, counts.nbytes)


def test_a_split_histogram_moves_the_values_once_and_little_else(launches):
    values = uniform(1_000_003)
    assert_histogram(values, 100, (0, 1), **COPIES)
    sent, fetched = traffic(launches)
    assert values.nbytes <= sent < 1.01 * values.nbytes
    assert fetched < 0.01 * values.nbytes


def test_a_split_spmv_moves_the_matrix_once_and_x_to_each_device(launches):
    matrix, x = ragged(1_100_001, 500, 5), whole(500)
    assert_same(kernels.spmv(matrix, x, **COPIES), matrix @ x)
    needed = matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes + 2 * x.nbytes
    assert traffic(launches) == pytest.approx((needed, 4 * 1_100_001), rel=0.02)


def test_a_sparse_matrix_whose_entries_crowd_into_few_rows_streams_through_a_small_device():
    lengths = np.zeros(4_000_000, np.int32)
    lengths[:2000] = 2500
    indptr = np.pad(lengths.cumsum(dtype=np.int32), (1, 0))
    matrix = np.ones(indptr[-1], np.float32), np.zeros(indptr[-1], np.int32), indptr
    small = splitcl.devices("cpu", memory_limit=16 << 20)
    assert_same(
        kernels.spmv(matrix, np.ones(1, np.float32), devices=small, memory="copy"), lengths.astype(np.float32)
    )


def test_split_matmul_and_nbody_send_each_device_only_what_it_reads(launches):
    a, b = whole(500, 70), whole(70, 150)
    assert_same(kernels.matmul(a, b, **COPIES), a @ b)
    assert traffic(launches) == (a.nbytes + 2 * b.nbytes, 4 * 500 * 150)
    positions, masses = uniform(500, 3), uniform(500)
    accelerations = kernels.nbody(positions, masses, 0.1, **COPIES)
    assert_close(accelerations, pulls(positions, masses, 0.1).sum(axis=1), np.float32, scale=1000)
    assert traffic(launches) == (2 * (positions.nbytes + masses.nbytes), positions.nbytes)


@pytest.mark.parametrize("side", [10_000, 16_384])
def test_at_full_size_cpu_and_gpu_code_together_write_disjoint_ranges(monkeypatch, side):
    plans, (cpu, card) = [], splitcl.devices(PAIR)
    monkeypatch.setattr(card.connection, "on_host", False)
    monkeypatch.setattr(card.connection, "explicit_width", 1)

    def plan_only(kernel, *args, global_size, local_size=None):
        job = prepare(
            Recipe(kernel.source, kernel.name), {}, Call(args, global_size, local_size, None, [cpu, card])
        )
        assert len(job.request.translations) == 2
        plans.append(job.plan)

    monkeypatch.setattr(splitcl.Kernel, "__call__", plan_only)
    a, b, out = (splitcl.empty((side, side), np.float32) for _ in range(3))
    kernels.jacobi_step(a, out=out)
    kernels.matmul(a, b, out=out)
    kernels.convolve2d(a, np.ones((11, 11), np.float32), "same", out=out)
    kernels.black_scholes(a, a, a, 0.1, 0.1, out=(b, out))
    kernels.mandelbrot(side, side, out=splitcl.empty((side, side), np.int32))
    kernels.nbody(splitcl.empty((50 * side, 3), np.float32), splitcl.empty(50 * side, np.float32))
    splitcl.evaluate("a * b", a=a, b=b, out=out)
    assert len(plans) == 7
    for plan in plans:
        written = [
            (array.merge, sent)
            for array, (sent, _) in zip(plan.arrays, plan.traffic, strict=True)
            if array.written
        ]
        assert set(written) == {(Merge.RANGE, 0)}, plan


@pytest.mark.parametrize("softening", [0, 1e-20, 1e-13])
def test_a_body_does_not_pull_on_itself_however_small_the_softening(softening):
    accelerations = kernels.nbody(np.float32([[0, 0, 0], [1, 0, 0]]), np.ones(2, np.float32), softening)
    np.testing.assert_allclose(accelerations, [[1, 0, 0], [-1, 0, 0]], rtol=1e-5)


def test_black_scholes_fills_two_columns_of_one_array():
    prices, both = uniform(100) + 1, np.zeros((100, 2), np.float32)
    kernels.black_scholes(prices, prices, prices, 0.02, 0.3, out=(both[:, 0], both[:, 1]))
    assert_same(both.T, np.stack(kernels.black_scholes(prices, prices, prices, 0.02, 0.3)))
