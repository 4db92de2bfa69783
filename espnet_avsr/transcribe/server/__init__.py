"""An HTTP server with the transcription API of OpenAI. It needs the `serve` extra."""
