"""Small checks of certificates, which import no search."""
