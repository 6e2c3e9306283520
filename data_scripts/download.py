"""Download and unpack a benchmark: python data_scripts/download.py shanghaitech-a"""

from acm_lite.data.download import main

if __name__ == "__main__":
    main()
