def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out by `make mutants`, as is a test that takes a fixture")
