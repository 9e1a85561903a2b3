"""One typed function for each SQL routine that Python calls. `get_queue` is `puller._get_queue`.

The modules follow the files of sql/, where each routine is explained.
"""
