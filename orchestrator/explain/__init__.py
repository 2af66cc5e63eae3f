"""Why a test flakes, found by running it under changed conditions."""
