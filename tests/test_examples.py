"""The programs of examples/ run as a user runs them, and reach the right answers."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib import image
from scipy import optimize, special

EXAMPLES = Path(__file__).parents[1] / "examples"


def numbers_printed_by(name, folder):
    done = subprocess.run([sys.executable, EXAMPLES / name], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [float(number) for number in re.findall(r"\d+\.\d+", done.stdout)]


def test_the_picture_shows_both_the_set_and_its_surroundings(tmp_path):
    (inside,) = numbers_printed_by("mandelbrot_picture.py", tmp_path)
    picture = image.imread(tmp_path / "mandelbrot.png")[..., :3]
    assert picture.shape == (800, 1200, 3)
    assert 0 < inside < 50
    assert len(np.unique(picture.sum(axis=2))) > 200


def test_the_plates_centre_settles_at_a_quarter_of_the_hot_edge(tmp_path):
    assert numbers_printed_by("heated_plate.py", tmp_path) == pytest.approx([25], abs=0.01)


def test_the_simulated_value_at_risk_is_the_exact_one(tmp_path):
    def straddle(spot, years):
        spread, discounted = 0.25 * years**0.5, 100 * np.exp(-0.03 * years)
        d1 = np.log(spot / discounted) / spread + spread / 2
        return spot * (2 * special.ndtr(d1) - 1) - discounted * (2 * special.ndtr(d1 - spread) - 1)

    def chance_of_losing(amount, horizon=10 / 252):
        def excess(shock):
            spot = 100 * np.exp((0.03 - 0.25**2 / 2) * horizon + 0.25 * horizon**0.5 * shock)
            return straddle(spot, 0.5 - horizon) - straddle(100, 0.5) - amount

        return special.ndtr(optimize.brentq(excess, -20, 0)) + special.ndtr(-optimize.brentq(excess, 0, 20))

    premium, at_risk, shortfall = numbers_printed_by("option_risk.py", tmp_path)
    assert premium == pytest.approx(straddle(100, 0.5), abs=0.01)
    assert chance_of_losing(at_risk) == pytest.approx(0.01, rel=0.03)
    assert shortfall > at_risk
