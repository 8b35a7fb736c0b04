import numpy as np
import pytest
from PIL import Image

from infomax import Whitening
from infomax.io.images import filter_image, patch_grid, read_image, sample_patches, tile_patches


@pytest.fixture
def levels(rng):
    return rng.integers(0, 256, (12, 20), dtype=np.uint8)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("L", "png"), ("RGB", "bmp"), ("RGBA", "png"), ("LA", "png"), ("P", "gif"), ("CMYK", "tif")],
)
def test_every_way_of_saving_grey_reads_the_same(levels, tmp_path, mode, suffix):
    Image.fromarray(levels).convert(mode).save(path := tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(read_image(path), levels / 255, atol=1e-6)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bits_are_not_clipped(levels, tmp_path, suffix):
    Image.fromarray(levels.astype(np.uint16) * 257).save(path := tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(read_image(path), levels / 255, atol=1e-6)


def test_a_deep_tiff_whose_zero_is_white_is_not_inverted(levels, tmp_path):
    stored = Image.fromarray(65535 - levels.astype(np.uint16) * 257)
    stored.save(path := tmp_path / "a.tif", tiffinfo={262: 0})
    np.testing.assert_allclose(read_image(path), levels / 255, atol=1e-6)


def test_a_turned_photograph_is_upright(levels, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(levels)).save(path := tmp_path / "a.png", exif=exif)
    np.testing.assert_allclose(read_image(path), levels / 255, atol=1e-6)


def test_transparent_is_white(tmp_path):
    Image.new("RGBA", (3, 3), (9, 9, 9, 0)).save(path := tmp_path / "a.png")
    np.testing.assert_allclose(read_image(path), 1)


@pytest.mark.parametrize("length", [0, 20, 100])
def test_a_cut_file_is_named(levels, tmp_path, length):
    Image.fromarray(levels).save(path := tmp_path / "a.png")
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match=r"a\.png is damaged"):
        read_image(path)


def test_sampling_can_reach_each_patch_once(rng):
    images = [rng.random((5, 7)), rng.random((4, 3))]
    everything = np.concatenate([patch_grid(image, 3).reshape(-1, 9) for image in images])
    drawn = sample_patches(images, 3, 1000, rng)
    assert sorted(map(tuple, drawn)) == sorted(map(tuple, everything))


def test_tiles_cover_the_image(levels):
    rebuilt = np.full(levels.shape, -1)
    for patch, (top, left) in zip(*tile_patches(levels, 8), strict=True):
        rebuilt[top : top + 8, left : left + 8] = patch.reshape(8, 8)
    np.testing.assert_array_equal(rebuilt, levels)


@pytest.mark.parametrize("size", [3, 4])
def test_filtering_is_the_middle_output_of_each_patch(levels, size):
    model = Whitening().fit(sample_patches([levels], size, 1000))
    codes = model.transform(levels[2 : 2 + size, 5 : 5 + size].reshape(1, -1)).reshape(size, size)
    filtered = filter_image(levels, model.components_, model.mean_)
    assert filtered[2 + size // 2, 5 + size // 2] == pytest.approx(codes[size // 2, size // 2])
