"""The engine for mixtures in several columns of one elliptical family, under any structure."""
