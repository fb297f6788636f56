TEST_SETUP += vendors
