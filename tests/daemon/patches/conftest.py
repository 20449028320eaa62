import pytest

from tests.support.patches import Shop, repository


@pytest.fixture
def shops(tmp_path):
    made = []

    def make(files=None, **reflection):
        directory = tmp_path / str(len(made))
        repository(directory / "webshop", files)
        made.append(Shop(directory).start(**reflection))
        return made[-1]

    yield make
    for shop in made:
        shop.store.close()


@pytest.fixture
def shop(shops):
    return shops()
