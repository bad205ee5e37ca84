"""What the tests share: real repositories, a scripted agent and scripted servers."""
