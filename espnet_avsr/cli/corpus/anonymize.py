"""`espnet-avsr corpus anonymize`"""

import argparse
import sys

from espnet_avsr.cli.corpus import add_corpus, warn_left_out
from espnet_avsr.cli.parser import Parser, absolute
from espnet_avsr.io.errors import USER_ERROR_STATUS
from espnet_avsr.io.files import shown
from espnet_avsr.io.progress import counted


def add_arguments(parser: Parser) -> None:
    add_corpus(parser)
    parser.add_argument("--out", type=absolute, required=True, help="a new folder for the copy")
    parser.add_argument("--key", type=absolute, required=True, help="a new JSON file that maps new ids to old ones")


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.corpus.speakers import read_speakers, speakers_file
    from espnet_avsr.curation.anonymize import anonymize, check_destinations, without_addresses
    from espnet_avsr.curation.contents import open_corpus

    check_destinations(args.corpus, args.out, args.key)
    with open_corpus(args.corpus, args.lang, args.nj, without_addresses) as contents:
        file = speakers_file(args.corpus)
        details = read_speakers(file, contents.speaker_names) if file else {}
        done = anonymize(contents, details, args.out, args.key, args.nj)
    warn_left_out(done.left_out)
    if done.named:
        print(f"warning: the speaker's name seems to be spoken in {', '.join(done.named)}", file=sys.stderr)
    print(f"{counted(done.copied, 'utterance')} in {shown(args.out)}; {len(done.left_out)} left out")
    print(f"Keep {shown(args.key)} private. Faces, voices and what is said can still identify people.")
    return USER_ERROR_STATUS if done.left_out else 0
