from tondo.cli.app import main

raise SystemExit(main())
