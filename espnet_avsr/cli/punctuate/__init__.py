"""`espnet-avsr punctuate`: a module for each of its commands."""

COMMANDS = {
    "train": "fine-tune a multilingual encoder to restore commas, full stops, question marks and capitals",
    "apply": "punctuate each line of a file or of standard input",
}
