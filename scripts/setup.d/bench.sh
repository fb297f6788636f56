debian time
