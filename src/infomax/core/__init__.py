"""What every part needs: parameters, messages, fitted state, threads and compilation."""
