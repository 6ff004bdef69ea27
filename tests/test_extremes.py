"""Return levels against published fits, scipy and a posterior on a grid."""

import json

import numpy as np
import pandas as pd
import pytest
from models import M1
from scipy.signal import lfilter
from scipy.stats import genextreme, gumbel_r, kstest, lmoment

import ontodbn
from ontodbn.learn import limit
from ontodbn.learn.extremes.metropolis import convergence

MAXIMA = genextreme.rvs(-0.1, 70, 2, size=30, random_state=3)


def test_published_fits(shared):
    sea, heat = (limit(pd.read_csv(shared / f"data/gev/{name}.csv").iloc[:, 1]) for name in ("portpirie", "oxford"))
    assert sea.parameters("likelihood") == pytest.approx((3.8747, 0.1980, -0.0501), abs=1e-4)
    assert heat.parameters("likelihood") == pytest.approx((83.839, 4.260, -0.287), abs=1e-3)
    assert sea.return_level(100, method="likelihood") == pytest.approx((4.69, 4.38, 5.00), abs=0.005)  # Coles (2001)
    for fit in (sea, heat):
        estimate, low, high = fit.return_level(100)
        assert high - estimate > 2 * (estimate - low) > 0
        assert fit.doubts(100) == []


@pytest.mark.parametrize("count", [12, 30])
def test_the_sampler_agrees_with_a_grid(count):
    axes = np.linspace(66, 74, 70), np.geomspace(0.3, 15, 70), np.linspace(-0.99, 0.99, 100)
    location, scale, shape = (each.ravel() for each in np.meshgrid(*axes))
    weights = np.exp(sum(genextreme.logpdf(value, -shape, location, scale) for value in MAXIMA[:count]))
    levels = genextreme.isf(0.01, -shape, location, scale)
    below = [weights[levels < level].sum() / weights.sum() for level in limit(MAXIMA[:count]).return_level(100)]
    assert below == pytest.approx([0.5, 0.025, 0.975], abs=0.008)


def test_the_classical_figures_agree_with_scipy():
    fit = limit(list(MAXIMA))
    best, moments = (
        genextreme(-p.shape, p.location, p.scale) for p in map(fit.parameters, ("likelihood", "l_moments"))
    )
    assert best.args == pytest.approx(genextreme.fit(MAXIMA, 0, loc=70, scale=2), abs=1e-3)
    assert fit.return_level(50, method="likelihood").estimate == pytest.approx(best.isf(0.02))
    assert fit.ks_distance("likelihood") == pytest.approx(kstest(MAXIMA, best.cdf).statistic)
    gumbel = gumbel_r.logpdf(MAXIMA, *gumbel_r.fit(MAXIMA)).sum()
    assert fit.aic == pytest.approx({"gev": 6 - 2 * best.logpdf(MAXIMA).sum(), "gumbel": 4 - 2 * gumbel})
    quantiles = moments.ppf((np.arange(100_000) + 0.5) / 100_000)
    assert lmoment(quantiles, [1, 2, 3]) == pytest.approx(lmoment(MAXIMA, [1, 2, 3]), abs=1e-3)


@pytest.mark.parametrize(("factor", "offset"), [(1.8, 32), (1e-9, 0), (1e9, -1e12), (-1, 0)])
def test_another_unit_only_rescales_and_a_lower_limit_mirrors(factor, offset):
    fit, other = limit(MAXIMA), limit(MAXIMA[::-1] * factor + offset, lower=factor < 0)
    for method in ("bayes", "likelihood"):
        restored = sorted((np.array(other.return_level(100, method=method)) - offset) / factor)
        assert restored == pytest.approx(sorted(fit.return_level(100, method=method)), rel=1e-5)


def test_convergence_figures_follow_an_autoregression():
    draws = lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=(2000, 16, 1)), axis=0)
    assert convergence(draws)[:2] == (pytest.approx(1, abs=0.005), pytest.approx(32_000 * 0.4 / 1.6, rel=0.1))
    assert convergence(draws + np.linspace(0, 3, 2000)[:, None, None]).r_hat > 1.1


def test_a_wild_value_and_a_far_level_are_doubted():
    doubts = " ".join(limit([*MAXIMA, -9999]).doubts(1000))
    assert all(words in doubts for words in ("fits poorly", "at its bound", "far beyond"))


@pytest.mark.parametrize(
    ("maxima", "message"),
    [
        (MAXIMA[:9], "needs 10 maxima, not 9"),
        (np.arange(20_001), "up to 20,000"),
        ([4.0] * 20, "20 of the 20 maxima are 4"),
        ([*MAXIMA, *[60] * 30], "30 of the 60 maxima are 60"),
        ([*MAXIMA, np.inf], "Value 31 of the maxima is inf"),
        ([None, *MAXIMA], "Value 1 of the maxima is nan"),
        (["high"] * 20, "not one column of numbers"),
        (MAXIMA.reshape(2, -1), "not one column of numbers"),
    ],
)
def test_bad_maxima(maxima, message):
    with pytest.raises(ontodbn.ReadingsError, match=message):
        limit(maxima)


@pytest.fixture
def maxima(write):
    return write(
        "Note,Year,Oil\n" + "".join(f"ok,{1990 + k},{value}\n" for k, value in enumerate([*MAXIMA, ""])), "oil.csv"
    )


@pytest.mark.parametrize(("block", "lower"), [("day", False), ("1 d", True), ("24", False)])
def test_raw_readings_are_cut_into_blocks_and_thin_ones_left_out(run, tmp_path, block, lower):
    values = np.random.default_rng(0).normal(60, 3, 24 * 20 + 5)
    values[30:40] = np.nan
    times = pd.date_range("2026-01-01", periods=len(values), freq="h")
    pd.DataFrame({"time": times, "Oil": values, "Load": 1}).to_csv(path := tmp_path / "raw.csv", index=False)
    result = run("learn", "limit", path, "--column", "oil", "--block", block, "--json", *["--lower"] * lower)
    days = np.delete(values[:-5].reshape(20, 24), 1, axis=0)
    expected = limit(days.min(1) if lower else days.max(1), lower).return_level(100)
    assert [json.loads(result.stdout)[key] for key in expected._fields] == pytest.approx(expected, rel=1e-5)
    assert "10 blank or bad readings" in result.stderr and "2 blocks" in result.stderr


@pytest.mark.parametrize(
    ("name", "save"), [("oil.csv.gz", pd.DataFrame.to_csv), ("oil.parquet", pd.DataFrame.to_parquet)]
)
def test_the_only_column_is_found_in_any_kind_of_table(run, tmp_path, name, save):
    save(pd.DataFrame({"Year": range(1990, 2020), "Oil": MAXIMA}), tmp_path / name, index=False)
    found = json.loads(run("learn", "limit", tmp_path / name, "--json").stdout)["methods"]["likelihood"]
    assert (-found["shape"], found["location"], found["scale"]) == pytest.approx(
        genextreme.fit(MAXIMA, 0, loc=70, scale=2), abs=1e-3
    )


def test_the_detector_loads_beside_its_model_and_flags_at_the_level(run, write, maxima, tmp_path):
    model = write(M1 + ":Oil a odb:Feature .")
    command = "learn", "limit", maxima, tmp_path, "--detects", "Hot", "--input", "Oil", "--credit", 'The "A" team', "-o"
    for _ in range(2):
        run(*command, tmp_path / "limit.ttl", "--plot", tmp_path / "levels.svg")
    level, loaded = limit(MAXIMA).return_level(100).estimate, ontodbn.load(tmp_path)
    flags = [each.findings[0].state for each in loaded.diagnose_rows({"Oil": [level - 0.001, level + 0.001]})]
    assert (flags, ontodbn.check(tmp_path)) == (["absent", "present"], [])
    assert all(words in (tmp_path / "limit.ttl").read_text() for words in ("wasDerivedFrom", "oil.csv", "team"))
    assert "credible interval" in (tmp_path / "levels.svg").read_text()
    assert "not an earlier fit" in run(*command, model, status=1).output


def test_a_limit_for_one_asset_leaves_the_others_alone(run, write, maxima, tmp_path):
    write(":P a :Pump . :Q a :Pump . :Oil a odb:Feature ; odb:appliesTo :Pump .", "plant.ttl")
    write(":Hot a odb:Symptom ; odb:appliesTo :Pump ; odb:hasPriorPr 0.1 .")
    command = "learn", "limit", maxima, tmp_path, "--input", "Oil", "--detects"
    run(*command, "P.Hot", "-o", tmp_path / "p.ttl")
    assert [each.variable for each in ontodbn.load(tmp_path).compiled.detectors] == ["P.Hot"]
    assert "not an earlier fit" in run(*command, "Q.Hot", "-o", tmp_path / "p.ttl", status=1).output
    assert "already detects Hot" in run(*command, "Hot", "-o", tmp_path / "all.ttl", status=1).output
    assert "did you mean Hot" in run(*command, "hot", "-o", tmp_path / "all.ttl", status=1).output


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (("Year", "Load"), [], "the columns are Note, Load and Oil; use --column"),
        (("2020,", f"Total,{MAXIMA.sum():.2f}"), [], "remove the row of totals"),
        (("2020,", "2020,I/O Timeout"), [], "value 31 of Oil reads 'I/O Timeout'"),
        (("Note,Year,Oil\n", ""), [], "use --column"),
        (("", ""), ["--column", "Oill"], "there is no column Oill; did you mean Oil?"),
        (("", ""), ["--block", "fortnight"], "is no length"),
        (("", ""), ["--block", "10"], "column Oil: A fit needs 10 maxima, not 3"),
        (("", ""), ["--period", "1"], "give a number above 1"),
        (("", ""), ["--probability", "95"], "such as 0.95"),
        (("", ""), ["--plot", "levels.doc"], "use .png"),
        (("", ""), ["-o", "limit.ttl"], "give all four"),
    ],
)
def test_bad_commands(run, maxima, change, options, message):
    maxima.write_text(maxima.read_text().replace(*change))
    assert message in run("learn", "limit", maxima, *options, status=1).output
