"""Measure the server on loopback: its throughput, its fairness and its memory."""

from corpus import Corpus, argument_parser
from serving_fairness import beside, tables
from serving_soak import soak
from serving_throughput import throughput


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("measure", choices=["throughput", "beside", "tables", "soak"])
    parser.add_argument("--only", action="append", choices=["translate", "complete", "stream"])
    parser.add_argument("--rounds", type=int, default=1, help="of each throughput workload")
    parser.add_argument("--tables", type=int, default=16, help="that are sent at once")
    parser.add_argument("--requests", type=int, default=10_000, help="in the soak")
    arguments = parser.parse_args()
    corpus = Corpus.read(arguments.data)
    match arguments.measure:
        case "throughput":
            throughput(corpus, arguments.only, arguments.rounds)
        case "beside":
            beside(corpus)
        case "tables":
            tables(arguments.tables)
        case "soak":
            soak(corpus, arguments.requests)


if __name__ == "__main__":
    main()
