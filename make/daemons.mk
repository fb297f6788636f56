TEST_SETUP += daemons
