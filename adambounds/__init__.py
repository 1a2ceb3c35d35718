"""Which Adam stepsize is provably safe, and what is guaranteed?"""
