"""The sharp bound: an untrusted search proposes a certificate, and only ``checker`` accepts one."""
