import sys

from espnet_avsr.cli.main import main

sys.exit(main())
