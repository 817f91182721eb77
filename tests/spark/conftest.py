import pytest
import sessions


@pytest.fixture(scope="session")
def spark():
    with sessions.session() as session:
        yield session
