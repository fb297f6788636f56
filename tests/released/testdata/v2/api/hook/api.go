package hook

func Main(args []string) int { panic(0) }

func WrapperMain(args []string) int { panic(0) }
