"""Appendices E and F: the two lower bounds."""

from adambounds.audit.claim import Part, claim, on, when
from adambounds.audit.domains import hard

_RANGE = "0 < alpha_bar <= 1; 0 < delta <= 1/8; T >= 1/delta"
_LONG = "M >= 2^16; T >= M^6"


def _plateau(hypotheses: str, *statements: str) -> Part:
    return when(hypotheses, *statements, theory=hard.PLATEAU_THEORY)


def _staircase(cases: str | list[str], *statements: str) -> Part:
    return when(cases, *statements, theory=hard.STAIRCASE_THEORY)


# fmt: off
CLAIMS = [
    claim("eq52_53", "Proposition B.1, (52), (53)", "objective", "the plateau is smooth",
          on(hard.PLATEAU_PAIRS, "abs(h_y - h_x) <= 8*chi/alpha_bar*abs(apart)"),
          _plateau(_RANGE, "chi/L <= 8*chi/alpha_bar <= 8/alpha_bar"),
          _plateau("0 < alpha_bar <= 1; 0 < delta <= 1/8; T >= T_common", "8*chi/alpha_bar <= 1")),
    claim("eq53gap", "Proposition B.1, (53)", "objective", "the plateau's gap is the area of a trapezoid",
          _plateau(_RANGE, "chi*(2*L + (L - alpha_bar/8))/2 == chi*(3*L/2 - alpha_bar/16)"
                           " <= 32*sqrt(8)*alpha_bar <= 91")),
    claim("eq54", "Proposition B.1, (54)", "conditional", "the noise has mean 0 and variance 1",
          _plateau(f"{_RANGE}; h real; w = delta/T", "w*(h + H) + w*(h - H) + (1 - 2*w)*h == h",
                   "w*(h + H)^2 + w*(h - H)^2 + (1 - 2*w)*h^2 == h^2 + 1")),
    claim("eq55", "Proposition B.1, (55)", "probabilistic", "the chance of one early spike",
          on(hard.PLATEAU, "delta/4 <= event"), erratum=6),
    claim("entry_const", "Appendix E", "algebraic", "the denominator at the spike",
          _plateau("delta > 0; 0 < v_init <= 1/(8*delta); 0 < eps <= 1/sqrt(8*delta)",
                   "sqrt(1 + 2*delta*v_init) + eps*sqrt(2*delta) <= (1 + sqrt(5))/2")),
    claim("entry", "Appendix E", "pathwise", "the spike throws the iterate onto the plateau",
          on(hard.SPIKED, "-spike*theta_next <= alpha_bar", "spike*alpha_bar/4 <= -spike*theta_next")),
    claim("vfloor", "Appendix E", "pathwise", "v stays large after the spike",
          on(hard.SPIKED, "(spike + after)/(8*delta) <= v")),
    claim("travel", "Appendix E", "pathwise", "the iterate stays on the plateau",
          on(hard.SPIKED, "running(after*abs(lam*m)) <= L/16", "-theta_next <= L")),
    claim("propB1", "Proposition B.1", "probabilistic", "on the event (55), the average is large",
          on(hard.SPIKED, "level <= final(S)"), erratum=6),
    claim("P100", "Appendix E", "ledger", "the class has one scale P",
          when("L0 = 1; Lp = 1; C = 1; beta1 = 0; grad_norm = 0; 0 <= gap <= 91; eps > 0; v_init > 0",
               "P <= 100 + eps + 1/v_init + v_init^(-3/2)"), erratum=7),
    claim("reparam", "Appendix E", "algebraic", "the bound at confidence 1 - y",
          _plateau("y > 0; T >= 8; delta = 8*y", "level == 1/(8*sqrt(2)*sqrt(y*T))", "chance == 2*y")),

    claim("eq56_58", "Proposition B.2, (56), (57), (58)", "objective", "the staircase meets Assumption 3.2",
          on(hard.STAIRCASE_PAIRS, "abs(h_y - h_x) <= (1 + h_x^p)*abs(apart)")),
    claim("eq59", "Proposition B.2, (59)", "conditional", "the oracle is unbiased, and meets Assumption 3.3",
          when("h >= 2", "(1 - 1/h)*(-h) + (2*h^2 - h)/h == h",
               "(1 - 1/h)*h^2 + (2*h^2 - h)^2/h == 4*h^3 - 3*h^2 <= 4*h^3 + 1"),
          when("h >= 0", "h^2 <= 4*h^3 + 1")),
    claim("eq60", "Proposition B.2, (56), (60)", "pathwise", "small steps are slow on the quadratic",
          on(hard.QUADRATICS, "quadratic <= final(S)")),
    claim("eq61", "Proposition B.2, (61)", "algebraic", "up to the crossover, the quadratic gives (21)",
          _staircase("M >= 2^16; 0 < eps <= M; T >= 1; 0 < alpha_bar <= crossover", "rate <= quadratic"),
          _staircase("eps > 0; v_init > 0; 0 <= beta1 < 1", "max(2^16, eps) <= M")),
    claim("climb", "Appendix F", "pathwise", "on the adverse path the momentum points uphill",
          on(hard.CLIMB, "(1 - beta1)*h <= -m")),
    claim("eq62_64", "(62), (63), (64)", "pathwise", "the steps spent in a block",
          on(hard.CLIMB, "residence <= M*Q_j")),
    claim("eq65", "(65)", "pathwise", "the energy of the earlier blocks",
          on(hard.CLIMB, "running(above(2*j, theta)*h^2)"
                    " <= 4^(j + 1)*4*M*(1/(3*mu^2) + sqrt(T)/(2^(j + 1)*mu))")),
    claim("eq66", "(66)", "pathwise", "v inside a block",
          on(hard.CLIMB, "inside*v <= v_init + 8*M*4^(j + 1)*Q_j/T")),
    claim("eq67", "(67)", "ledger", "the allotted steps cross a block",
          when("x > 0; y > 0", "sqrt(x^2 + x*y) <= x + y"),
          when("0 <= beta1 < 1; size >= 1; x > 0; y > 0; 0 < root <= x + y",
               "2 <= 2^15/1025 <= 2^15*size^2/(1 - beta1)*(x + y)"
               "/(size*y + 2^8*sqrt(8)*size/(1 - beta1)*root)")),
    claim("eq68", "(63), (68)", "pathwise", "the time to the top",
          on(hard.CLIMB, "running(climbing) <= M*(n/mu^2 + sqrt(T)/mu)")),
    claim("eq69_70a", "(69), (70)", "probabilistic", "the exact chance of the climb",
          on(hard.CLIMB, "running(-climbing*log(1 - 1/h)) <= 2*exposure")),
    claim("eq70b", "(70)", "ledger", "the geometric sums, where last = 2^-n",
          when("M >= 1; T >= 1; 0 < mu <= 1; 0 < last <= 1",
               "2*M*((1 - last)/mu^2 + (1 - last^2)/3*sqrt(T)/mu) <= 4*M*(1/mu^2 + sqrt(T)/mu)")),
    claim("eq71", "(71)", "ledger", "there is a block, and the climb ends in time",
          _staircase(f"{_LONG}; mu >= crossover; 0 <= n <= T*mu^2/(4*M)",
                     "1 <= T*mu^2/(4*M)", "M*(n/mu^2 + sqrt(T)/mu) + 1 <= T/2 + 1 <= T - 1")),
    claim("eq72", "(72)", "algebraic", "past the crossover, mu is large, once T >= M^6",
          _staircase(f"{_LONG}; alpha_bar >= crossover", "crossover <= mu"), erratum=5),
    claim("finallog", "Appendix F", "algebraic", "the gain of the climb outweighs its rarity",
          _staircase(_LONG, "4*T^(2/3) + 4*T^(1/3)/M + log(T) <= M*log(4)/4*T^(2/3)"), erratum=5),
    claim("eq21", "Proposition B.2, (21)", "probabilistic",
          "every stepsize is slow on one of the two instances",
          _staircase(f"{_LONG}; 0 < eps <= M; 0 < alpha_bar <= crossover", "rate <= quadratic"),
          _staircase(f"{_LONG}; 0 < eps <= M; alpha_bar >= crossover",
                     "rate <= 1", "(n + 1)*log(4) - log_climb <= (n + 1)*log(4)"),
          rests_on="eq60 and eq62_64", erratum=5),
]
